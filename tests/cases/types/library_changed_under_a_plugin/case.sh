# Each way in which a library can change under a plug-in: which types still load, and how code that uses the others fails.
cs Contract.dll -t:library Contract.cs
cs Plugin.dll -t:library -r:Contract.dll Plugin.cs
cs Contract.dll -t:library -d:NEWER Contract.cs
cs Host.dll Host.cs
$RUN Host.dll
