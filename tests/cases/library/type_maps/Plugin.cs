using System.Runtime.InteropServices;

[assembly: TypeMapAssemblyTarget<Java>("Program")]
[assembly: TypeMap<Java>("plugin/Größe", typeof(FromPlugin))]
[assembly: TypeMapAssociation<Java>(typeof(Outer), typeof(FromPlugin))]

class FromPlugin;
