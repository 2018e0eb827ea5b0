public class Java;
public class Duplicated;
public class Broken;
public class Outer { public class Inner<T>; }
