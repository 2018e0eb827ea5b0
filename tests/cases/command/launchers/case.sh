# What is no launcher, or a damaged one, is refused with its name and the cause.
# Claret's own: these are its messages.
export CLARET_HOME=$PWD/home
refusal() { $RUN "$@" 2>&1 | sed "s|$PWD/||g"; }
echo 'int main() { return 0; }' > native.c
cc -o native native.c
refusal ./native
echo '__attribute__((section("__managedcode"))) int main() { return 0; }' > aot.c
cc -o aot aot.c
refusal ./aot
cp "$DOTNET_ROOT"/sdk/10.*/AppHostTemplate/apphost unbound
refusal ./unbound

mkdir files
publish apphost files/app app.dll
refusal files/app
echo 'System.Console.WriteLine("first");' > app.cs
cs files/app.dll app.cs
publish bundle files single None
refusal single/app
head -c -40 single/app > cut
refusal ./cut
LC_ALL=C sed 's|app\.runtimeconfig\.json|../.runtimeconfig.json|' single/app > escaping
refusal ./escaping

# A file that is published again is unpacked again, and old copies do not pile up.
for word in second third; do
  echo "System.Console.WriteLine(\"$word\");" > app.cs
  cs files/app.dll app.cs
  publish bundle files single None
  refusal single/app
done
find home/cache/programs -name app.dll | wc -l
