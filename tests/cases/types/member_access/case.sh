# A program that was built when a library's members were public may not use them once they are not.
cs Library.dll -t:library -d:OPEN Library.cs
cs program.dll -r:Library.dll program.cs
cs ignoring.dll -d:IGNORING -r:Library.dll program.cs
cs Library.dll -t:library Library.cs
$RUN program.dll
echo '-- ignoring access checks, these are refused'
$RUN ignoring.dll | sed /allowed/d
echo '-- as a friend, these are refused'
cs Library.dll -t:library -d:FRIEND Library.cs
$RUN program.dll | sed '/allowed/d; s/:.*//'
