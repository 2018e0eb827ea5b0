using System.Runtime.CompilerServices;

namespace Claret.Debugging;

/// Something that has a value, and may be given another.
sealed class Place(Type type, Func<object> read, Action<object> write = null)
{
    public Type Type => type;

    public object Value
    {
        get => read();
        set => (write ?? throw new Refusal("It cannot be assigned."))(value);
    }

    public static Place Of(object value) => new(value?.GetType() ?? typeof(object), () => value);

    /// The same, with the value that it has now.
    public Place Settled()
    {
        object value = read();
        return new(type, () => value, write == null ? null : given => write(value = given));
    }

    /// One of an interface's type holds an object, whose fields can be changed in place.
    public Place AsItsClass() => type.IsInterface ? Of(Value) : this;

    /// A variable in a frame, or 0 if the frame's code does not say where that is.
    public static unsafe Place At(Type type, nint address)
    {
        if (address == 0) return new(type, () => throw new Refusal("optimized away"));
        if (type.IsByRef)
        {
            // What a stack points into does not move.
            nint target = *(nint*)address;
            return target != 0 ? At(type.GetElementType(), target) : new(type, () => throw new Refusal("refers to nothing"));
        }
        if (type.IsPointer || type.IsFunctionPointer) type = typeof(nint);
        if (!type.IsByRefLike) return Generic(nameof(Typed), type, address);
        if (type.IsGenericType && (type.GetGenericTypeDefinition() == typeof(Span<>) || type.GetGenericTypeDefinition() == typeof(ReadOnlySpan<>)))
            return Generic(nameof(CopyOfSpan), type.GetGenericArguments()[0], address);
        return new(type, () => throw new Refusal("a ref struct, which cannot be shown"));
    }

    static Place Generic(string name, Type type, nint address) =>
        (Place)typeof(Place).GetMethod(name, Members.Static).MakeGenericMethod(type).Invoke(null, [address]);

    static unsafe Place Typed<T>(nint address) =>
        new(typeof(T), () => Unsafe.AsRef<T>((void*)address), value => Unsafe.AsRef<T>((void*)address) = (T)value);

    static unsafe Place CopyOfSpan<T>(nint address)
    {
        Func<T[]> copy = () => Unsafe.AsRef<ReadOnlySpan<T>>((void*)address).ToArray();
        return typeof(T) == typeof(char) ? new(typeof(string), () => new string((char[])(object)copy())) : new(typeof(T[]), copy);
    }

    /// A part of this one's value. A struct is changed in a copy, which is then put back.
    public Place Part(Type partType, Func<object, object> readPart, Action<object, object> writePart) =>
        new(partType, () => readPart(NotNull()), writePart == null ? null : value =>
        {
            object whole = NotNull();
            writePart(whole, value);
            if (type.IsValueType) Value = whole;
        });

    public object NotNull() => Value ?? throw new NullReferenceException();
}
