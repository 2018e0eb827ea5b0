System.Console.Write(System.IO.Path.GetFileName(System.IO.Path.GetDirectoryName((string)System.AppContext.GetData("FX_DEPS_FILE"))));
