foreach (string culture in args)
    using (var writer = new System.Resources.ResourceWriter($"Words.{culture}.resources"))
        writer.AddResource("Hello", "hello in " + culture);
