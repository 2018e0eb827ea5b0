//! `System.Math` and `System.MathF`, which are the C library's, as in CoreCLR.

use crate::natives::register;

macro_rules! from_libm {
    ($($double:ident $double_name:literal, $single:ident $single_name:literal;)*) => {$(
        // Only their addresses are used here.
        unsafe extern "C" {
            fn $double();
            fn $single();
        }
        register!(leaf, $double, $double_name);
        register!(leaf, $single, $single_name);
    )*};
}

from_libm! {
    acos "Math::Acos", acosf "MathF::Acos";
    acosh "Math::Acosh", acoshf "MathF::Acosh";
    asin "Math::Asin", asinf "MathF::Asin";
    asinh "Math::Asinh", asinhf "MathF::Asinh";
    atan "Math::Atan", atanf "MathF::Atan";
    atan2 "Math::Atan2", atan2f "MathF::Atan2";
    atanh "Math::Atanh", atanhf "MathF::Atanh";
    cbrt "Math::Cbrt", cbrtf "MathF::Cbrt";
    ceil "Math::Ceiling", ceilf "MathF::Ceiling";
    cos "Math::Cos", cosf "MathF::Cos";
    cosh "Math::Cosh", coshf "MathF::Cosh";
    exp "Math::Exp", expf "MathF::Exp";
    floor "Math::Floor", floorf "MathF::Floor";
    fma "Math::FusedMultiplyAdd", fmaf "MathF::FusedMultiplyAdd";
    log "Math::Log", logf "MathF::Log";
    log10 "Math::Log10", log10f "MathF::Log10";
    log2 "Math::Log2", log2f "MathF::Log2";
    modf "Math::ModF", modff "MathF::ModF";
    pow "Math::Pow", powf "MathF::Pow";
    sin "Math::Sin", sinf "MathF::Sin";
    sincos "Math::SinCos", sincosf "MathF::SinCos";
    sinh "Math::Sinh", sinhf "MathF::Sinh";
    sqrt "Math::Sqrt", sqrtf "MathF::Sqrt";
    tan "Math::Tan", tanf "MathF::Tan";
    tanh "Math::Tanh", tanhf "MathF::Tanh";
}
