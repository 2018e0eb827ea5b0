//! The exception that stands for an HRESULT.

use crate::exceptions::HRESULT;
use crate::prelude::*;

const COM_EXCEPTION: &str = "System.Runtime.InteropServices.COMException";
const FAIL: u32 = 0x8000_4005;

/// The classes of `System` that stand for HRESULTs. Any other failure is a `COMException`.
#[rustfmt::skip]
const CLASSES: &[(&str, &[u32])] = &[
    ("ApplicationException", &[0x8013_1600]),
    ("ArgumentException", &[0x8007_0057, 0x800A_01C1, 0x800A_01C2]),
    ("ArgumentOutOfRangeException", &[0x8007_0459, 0x8013_1502]),
    ("ArithmeticException", &[0x8007_0216]),
    ("ArrayTypeMismatchException", &[0x8013_1503]),
    ("BadImageFormatException", &[
        0x8007_000B, 0x8007_00B6, 0x8007_00C0, 0x8007_00C1, 0x8007_03E6, 0x8007_0482, 0x8007_0570, 0x8013_1018,
        0x8013_101B, 0x8013_1058, 0x8013_1107, 0x8013_110E, 0x8013_1124, 0x8013_1192, 0x8013_141D,
    ]),
    ("DataMisalignedException", &[0x8013_1541]),
    ("Diagnostics.Contracts.ContractException", &[0x8013_1542]),
    ("DivideByZeroException", &[0x8002_0012, 0x800A_000B]),
    ("DllNotFoundException", &[0x8013_1524]),
    ("DuplicateWaitObjectException", &[0x8013_1529]),
    ("EntryPointNotFoundException", &[0x8013_1523]),
    ("Exception", &[0x8013_1500]),
    ("ExecutionEngineException", &[0x8013_1506]),
    ("FieldAccessException", &[0x8013_1507]),
    ("FormatException", &[0x8013_1537]),
    ("IO.DirectoryNotFoundException", &[0x8003_0003, 0x8007_0003, 0x800A_004C]),
    ("IO.EndOfStreamException", &[0x8007_0026, 0x800A_003E]),
    ("IO.FileLoadException", &[
        0x8007_0004, 0x8007_0020, 0x8007_0021, 0x8007_006E, 0x8007_03ED, 0x8007_03EE, 0x8007_045A, 0x8007_0571,
        0x8013_1016, 0x8013_1040, 0x8013_1047, 0x8013_1621,
    ]),
    ("IO.FileNotFoundException", &[
        0x8007_0002, 0x8007_0015, 0x8007_0035, 0x8007_0043, 0x8007_007B, 0x8007_007E, 0x8007_0485, 0x8007_0574,
        0x800A_0035, 0x800C_0004, 0x800C_0005, 0x800C_0006, 0x800C_0007, 0x800C_0008, 0x800C_000B, 0x800C_000D,
    ]),
    ("IO.IOException", &[0x800A_0039, 0x800A_793C, 0x800A_793D, 0x8013_1620]),
    ("IO.PathTooLongException", &[0x8007_00CE]),
    ("IndexOutOfRangeException", &[0x800A_0009, 0x8013_1508]),
    ("InsufficientExecutionStackException", &[0x8013_1578]),
    ("InvalidCastException", &[0x8000_4002]),
    ("InvalidOperationException", &[0x8013_1509]),
    ("InvalidProgramException", &[0x8013_153A]),
    ("MemberAccessException", &[0x8013_151A]),
    ("MethodAccessException", &[0x8013_11E6, 0x8013_1510]),
    ("MissingFieldException", &[0x8013_1511]),
    ("MissingMemberException", &[0x800A_01CD, 0x8013_1512]),
    ("MissingMethodException", &[0x8013_1513]),
    ("MulticastNotSupportedException", &[0x8013_1514]),
    ("NotFiniteNumberException", &[0x8013_1528]),
    ("NotImplementedException", &[0x8000_4001]),
    ("NotSupportedException", &[0x800A_01B6, 0x800A_01BD, 0x800A_01CA, 0x800A_01CB, 0x8013_1515]),
    ("NullReferenceException", &[0x8000_4003]),
    ("ObjectDisposedException", &[0x8013_1622]),
    ("OperationCanceledException", &[0x8013_153B]),
    ("OutOfMemoryException", &[0x8007_000E, 0x800A_0007, 0x800A_7919]),
    ("OverflowException", &[0x800A_0006, 0x8013_1516]),
    ("PlatformNotSupportedException", &[0x8013_1539]),
    ("RankException", &[0x8013_1517]),
    ("Reflection.AmbiguousMatchException", &[0x8000_211D]),
    ("Reflection.CustomAttributeFormatException", &[0x8013_1605]),
    ("Reflection.InvalidFilterCriteriaException", &[0x8013_1601]),
    ("Reflection.ReflectionTypeLoadException", &[0x8013_1602]),
    ("Reflection.TargetException", &[0x8013_1603]),
    ("Reflection.TargetInvocationException", &[0x8013_1604]),
    ("Reflection.TargetParameterCountException", &[0x8002_000E]),
    ("Resources.MissingManifestResourceException", &[0x8013_1532]),
    ("Runtime.AmbiguousImplementationException", &[0x8013_106A]),
    ("Runtime.CompilerServices.RuntimeWrappedException", &[0x8013_153E]),
    ("Runtime.InteropServices.InvalidOleVariantTypeException", &[0x8013_1531]),
    ("Runtime.InteropServices.MarshalDirectiveException", &[0x8013_1535]),
    ("Runtime.Serialization.SerializationException", &[0x8013_150C]),
    ("Security.Cryptography.CryptographicException", &[0x8013_1430]),
    ("Security.SecurityException", &[0x800A_0046, 0x800A_01A3, 0x8013_141A, 0x8013_141E, 0x8013_1420, 0x8013_150A]),
    ("Security.VerificationException", &[0x8013_150D]),
    ("StackOverflowException", &[0x8007_03E9, 0x800A_001C]),
    ("SystemException", &[0x8013_1501]),
    ("Threading.SynchronizationLockException", &[0x8013_1518]),
    ("Threading.ThreadAbortException", &[0x8013_1530]),
    ("Threading.ThreadInterruptedException", &[0x8013_1519]),
    ("Threading.ThreadStartException", &[0x8013_1525]),
    ("Threading.ThreadStateException", &[0x8013_1520]),
    ("TypeAccessException", &[0x8013_1543]),
    ("TypeInitializationException", &[0x8013_1534]),
    ("TypeLoadException", &[0x8013_1522]),
    ("TypeUnloadedException", &[0x8013_1013]),
    ("UnauthorizedAccessException", &[0x8007_0005, 0x800A_004B, 0x800A_014F]),
];

fn construct(cx: &Thread, class: &str) -> Throws<Option<Obj>> {
    let constructor = runtime().loader.core_type(class)?.default_constructor()?;
    constructor.map(|constructor| cx.construct(constructor, &[])).transpose()
}

#[qcall("MarshalNative_GetExceptionForHR")]
fn exception_for(cx: &Thread, code: u32, _error_info: usize, result: ObjectOnStack) -> Throws<()> {
    let made = match CLASSES.iter().find(|(_, codes)| codes.contains(&code)) {
        Some((name, _)) => construct(cx, &format!("System.{name}"))?,
        None if code == FAIL => construct(cx, COM_EXCEPTION)?,
        None => Some(exception(COM_EXCEPTION, &format!("Exception from HRESULT: 0x{code:08X}")).0),
    };
    if let Some(made) = made {
        HRESULT.set(made, code as i32);
    }
    // A class that only wraps other exceptions cannot be made from a number.
    result.set(made.or_else(|| Some(exception("System.MissingMethodException", ".ctor").0)));
    Ok(())
}
