using System;
using System.Collections.Concurrent;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Claret
{
    /// The fields that hot reload has added to types whose layout was already fixed.
    static class AddedFields
    {
        static readonly ConditionalWeakTable<object, ConcurrentDictionary<(Type, int), Array>> Cells = new();

        /// An array whose one element is the field. The holder is the object, the owner for a static, or null for a thread static.
        static Array Cell(object holder, Type owner, int token, Type type) =>
            Cells.GetOrCreateValue(holder ?? Thread.CurrentThread).GetOrAdd((owner, token), (_, type) => Array.CreateInstance(type, 1), type);
    }
}
