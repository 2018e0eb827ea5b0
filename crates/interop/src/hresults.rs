//! The exception that stands for an HRESULT.

use claret_corelib::prelude::*;

const FAIL: u32 = 0x8000_4005;

/// The classes that stand for HRESULTs. Any other failure is a `COMException`.
#[rustfmt::skip]
static CLASSES: &[(&CoreType, &[u32])] = &[
    (&known::ApplicationException, &[0x8013_1600]),
    (&known::ArgumentException, &[0x8007_0057, 0x800A_01C1, 0x800A_01C2]),
    (&known::ArgumentOutOfRangeException, &[0x8007_0459, 0x8013_1502]),
    (&known::ArithmeticException, &[0x8007_0216]),
    (&known::ArrayTypeMismatchException, &[0x8013_1503]),
    (&known::BadImageFormatException, &[
        0x8007_000B, 0x8007_00B6, 0x8007_00C0, 0x8007_00C1, 0x8007_03E6, 0x8007_0482, 0x8007_0570, 0x8013_1018,
        0x8013_101B, 0x8013_1058, 0x8013_1107, 0x8013_110E, 0x8013_1124, 0x8013_1192, 0x8013_141D,
    ]),
    (&known::DataMisalignedException, &[0x8013_1541]),
    (&known::ContractException, &[0x8013_1542]),
    (&known::DivideByZeroException, &[0x8002_0012, 0x800A_000B]),
    (&known::DllNotFoundException, &[0x8013_1524]),
    (&known::DuplicateWaitObjectException, &[0x8013_1529]),
    (&known::EntryPointNotFoundException, &[0x8013_1523]),
    (&known::Exception, &[0x8013_1500]),
    (&known::ExecutionEngineException, &[0x8013_1506]),
    (&known::FieldAccessException, &[0x8013_1507]),
    (&known::FormatException, &[0x8013_1537]),
    (&known::DirectoryNotFoundException, &[0x8003_0003, 0x8007_0003, 0x800A_004C]),
    (&known::EndOfStreamException, &[0x8007_0026, 0x800A_003E]),
    (&known::FileLoadException, &[
        0x8007_0004, 0x8007_0020, 0x8007_0021, 0x8007_006E, 0x8007_03ED, 0x8007_03EE, 0x8007_045A, 0x8007_0571,
        0x8013_1016, 0x8013_1040, 0x8013_1047, 0x8013_1621,
    ]),
    (&known::FileNotFoundException, &[
        0x8007_0002, 0x8007_0015, 0x8007_0035, 0x8007_0043, 0x8007_007B, 0x8007_007E, 0x8007_0485, 0x8007_0574,
        0x800A_0035, 0x800C_0004, 0x800C_0005, 0x800C_0006, 0x800C_0007, 0x800C_0008, 0x800C_000B, 0x800C_000D,
    ]),
    (&known::IOException, &[0x800A_0039, 0x800A_793C, 0x800A_793D, 0x8013_1620]),
    (&known::PathTooLongException, &[0x8007_00CE]),
    (&known::IndexOutOfRangeException, &[0x800A_0009, 0x8013_1508]),
    (&known::InsufficientExecutionStackException, &[0x8013_1578]),
    (&known::InvalidCastException, &[0x8000_4002]),
    (&known::InvalidOperationException, &[0x8013_1509]),
    (&known::InvalidProgramException, &[0x8013_153A]),
    (&known::MemberAccessException, &[0x8013_151A]),
    (&known::MethodAccessException, &[0x8013_11E6, 0x8013_1510]),
    (&known::MissingFieldException, &[0x8013_1511]),
    (&known::MissingMemberException, &[0x800A_01CD, 0x8013_1512]),
    (&known::MissingMethodException, &[0x8013_1513]),
    (&known::MulticastNotSupportedException, &[0x8013_1514]),
    (&known::NotFiniteNumberException, &[0x8013_1528]),
    (&known::NotImplementedException, &[0x8000_4001]),
    (&known::NotSupportedException, &[0x800A_01B6, 0x800A_01BD, 0x800A_01CA, 0x800A_01CB, 0x8013_1515]),
    (&known::NullReferenceException, &[0x8000_4003]),
    (&known::ObjectDisposedException, &[0x8013_1622]),
    (&known::OperationCanceledException, &[0x8013_153B]),
    (&known::OutOfMemoryException, &[0x8007_000E, 0x800A_0007, 0x800A_7919]),
    (&known::OverflowException, &[0x800A_0006, 0x8013_1516]),
    (&known::PlatformNotSupportedException, &[0x8013_1539]),
    (&known::RankException, &[0x8013_1517]),
    (&known::AmbiguousMatchException, &[0x8000_211D]),
    (&known::CustomAttributeFormatException, &[0x8013_1605]),
    (&known::InvalidFilterCriteriaException, &[0x8013_1601]),
    (&known::ReflectionTypeLoadException, &[0x8013_1602]),
    (&known::TargetException, &[0x8013_1603]),
    (&known::TargetInvocationException, &[0x8013_1604]),
    (&known::TargetParameterCountException, &[0x8002_000E]),
    (&known::MissingManifestResourceException, &[0x8013_1532]),
    (&known::AmbiguousImplementationException, &[0x8013_106A]),
    (&known::RuntimeWrappedException, &[0x8013_153E]),
    (&known::InvalidOleVariantTypeException, &[0x8013_1531]),
    (&known::MarshalDirectiveException, &[0x8013_1535]),
    (&known::SerializationException, &[0x8013_150C]),
    (&known::CryptographicException, &[0x8013_1430]),
    (&known::SecurityException, &[0x800A_0046, 0x800A_01A3, 0x8013_141A, 0x8013_141E, 0x8013_1420, 0x8013_150A]),
    (&known::VerificationException, &[0x8013_150D]),
    (&known::StackOverflowException, &[0x8007_03E9, 0x800A_001C]),
    (&known::SystemException, &[0x8013_1501]),
    (&known::SynchronizationLockException, &[0x8013_1518]),
    (&known::ThreadAbortException, &[0x8013_1530]),
    (&known::ThreadInterruptedException, &[0x8013_1519]),
    (&known::ThreadStartException, &[0x8013_1525]),
    (&known::ThreadStateException, &[0x8013_1520]),
    (&known::TypeAccessException, &[0x8013_1543]),
    (&known::TypeInitializationException, &[0x8013_1534]),
    (&known::TypeLoadException, &[0x8013_1522]),
    (&known::TypeUnloadedException, &[0x8013_1013]),
    (&known::UnauthorizedAccessException, &[0x8007_0005, 0x800A_004B, 0x800A_014F]),
];

fn construct(cx: &Thread, class: &CoreType) -> Throws<Option<Obj>> {
    let constructor = class.get().default_constructor()?;
    constructor.map(|constructor| cx.construct(constructor, &[])).transpose()
}

#[qcall("MarshalNative_GetExceptionForHR")]
fn exception_for(cx: &Thread, code: u32, _error_info: usize, result: ObjectOnStack) -> Throws<()> {
    let made = match CLASSES.iter().find(|(_, codes)| codes.contains(&code)) {
        Some((class, _)) => construct(cx, class)?,
        None if code == FAIL => construct(cx, &known::COMException)?,
        None => Some(exception(&known::COMException, &format!("Exception from HRESULT: 0x{code:08X}")).0),
    };
    if let Some(made) = made {
        known::Exception::_HResult.set(made, code as i32);
    }
    // A class that only wraps other exceptions cannot be made from a number.
    result.set(made.or_else(|| Some(exception(&known::MissingMethodException, ".ctor").0)));
    Ok(())
}
