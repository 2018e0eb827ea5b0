# Attributes with every kind of argument, and those whose classes have changed or gone since they were applied.
echo 'public class Absent : System.Attribute { }' > absent.cs
cs Absent.dll -t:library absent.cs
cs Library.dll -t:library Library.cs
cs program.dll -r:Library.dll -r:Absent.dll program.cs
cs Library.dll -t:library -d:NEWER Library.cs
rm Absent.dll
$RUN program.dll | sed 's/, Version=[^]]*//g'
