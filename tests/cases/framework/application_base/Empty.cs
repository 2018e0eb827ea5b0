public class Empty { }
