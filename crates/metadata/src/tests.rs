//! Tests on small encodings, and against the installed framework.

use std::path::PathBuf;

use crate::il::{self, Cond, Il, IlError, Prim};
use crate::*;

fn framework_file(name: &str) -> PathBuf {
    let root = std::env::var_os("DOTNET_ROOT").expect("set DOTNET_ROOT to a .NET 10 installation to run these tests");
    let versions =
        PathBuf::from(root).join("shared/Microsoft.NETCore.App").read_dir().expect("DOTNET_ROOT has no framework");
    let newest = versions.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with("10."));
    newest.map(|entry| entry.path()).max().expect("DOTNET_ROOT has no .NET 10 framework").join(name)
}

/// Reads all that can be reached from a row.
fn read_row(metadata: &Metadata, token: Token) -> Result<()> {
    metadata.check_row(token)?;
    match token.table().unwrap() {
        Table::TypeDef => {
            metadata.enclosing_type(token)?;
            let members = metadata.fields_of(token)?.chain(metadata.methods_of(token)?);
            for member in members.chain(metadata.properties_of(token)?).chain(metadata.events_of(token)?) {
                if metadata.owner_of(member)? != token {
                    return Err(MetadataError::BadToken(member));
                }
            }
        }
        Table::MethodDef => {
            let mut signature = SigReader::new(metadata.method_def(token)?.signature);
            (0..=signature.method_header()?.param_count).try_for_each(|_| signature.skip_type())?;
            if !signature.rest().is_empty() {
                return Err(MetadataError::Malformed("a signature"));
            }
            let Some(body) = metadata.method_body(token)? else { return Ok(()) };
            body.clauses()?;
            for instruction in il::instructions(body.code) {
                if let (_, Il::Ldstr(literal)) = instruction.map_err(|_| MetadataError::Malformed("IL"))? {
                    metadata.user_string(literal)?;
                }
            }
        }
        Table::CustomAttribute => drop(metadata.type_name(metadata.attribute_type(token)?)?),
        Table::ManifestResource => drop(metadata.resource_data(token)?),
        Table::FieldRva => drop(metadata.field_data(metadata.field_rva(token)?.field, 1)?),
        Table::AssemblyRef => drop(metadata.assembly_ref_name(token)?.to_string()),
        _ => {}
    }
    Ok(())
}

fn faults(metadata: &Metadata) -> Vec<(Token, MetadataError)> {
    let rows = Table::ALL.iter().flat_map(|&table| metadata.rows(table));
    rows.filter_map(|token| Some((token, read_row(metadata, token).err()?))).collect()
}

#[test]
fn reads_all_of_corelib() {
    let metadata = Metadata::open(&framework_file("System.Private.CoreLib.dll")).unwrap();
    assert!(metadata.row_count(Table::MethodDef) > 30_000);
    assert_eq!(faults(&metadata), []);
    assert_eq!(
        metadata.assembly_name().unwrap().unwrap().to_string(),
        "System.Private.CoreLib, Version=10.0.0.0, Culture=neutral, PublicKeyToken=7cec85d7bea7798e"
    );
    let span = metadata
        .rows(Table::TypeDef)
        .find(|&row| metadata.type_name_is(row, TypeName::split("System.Span`1")))
        .unwrap();
    assert!(metadata.has_attribute(span, "System.Runtime.CompilerServices.IsByRefLikeAttribute"));
    assert!(!metadata.has_attribute(span, "System.IsByRefLikeAttribute"));
    let strings = metadata.find_resource("System.Private.CoreLib.Strings.resources").unwrap();
    assert!(metadata.resource_data(strings).unwrap().unwrap().starts_with(&0xBEEF_CACE_u32.to_le_bytes()));
    let locations = metadata.image().unwrap().pdb_locations().unwrap();
    assert!(locations.iter().any(|it| matches!(it, PdbLocation::File { path, .. } if path.ends_with("CoreLib.pdb"))));
}

#[test]
fn damaged_files_give_errors() {
    let original: &[u8] = std::fs::read(framework_file("System.Runtime.Serialization.Primitives.dll")).unwrap().leak();
    for length in (0..original.len() / 2).step_by(7) {
        assert!(Metadata::from_image(&original[..length]).is_err(), "{length} bytes were accepted");
    }
    let root = original.windows(4).position(|bytes| bytes == b"BSJB").unwrap();
    let mut state = 0x2545_F491_4F6C_DD1D_u64;
    let mut random = |limit: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    let mut noticed = 0;
    for round in 0..1500 {
        let mut bytes = original.to_vec();
        let (start, length) = [(0, 600), (root, 300), (root, 4000), (0, bytes.len())][round % 4];
        for _ in 0..=random(8) {
            bytes[start + random(length)] = [0, 0xFF, random(256) as u8][random(3)];
        }
        noticed += usize::from(Metadata::from_bytes(bytes).map_or(true, |metadata| !faults(&metadata).is_empty()));
    }
    assert!(noticed > 300, "only {noticed} mutations were noticed");
}

#[test]
fn refuses_what_is_no_assembly() {
    assert_eq!(Metadata::from_image(b"").err(), Some(MetadataError::NotPe));
    assert!(matches!(
        Metadata::open(&framework_file("libSystem.Native.so")),
        Err(OpenError::Format(MetadataError::NotPe))
    ));
    assert!(matches!(Metadata::open(&framework_file("")), Err(OpenError::Io(_))));
}

#[test]
fn compressed_integers() {
    let unsigned = |bytes: &[u8]| Reader::new(bytes, "it").compressed();
    assert_eq!(unsigned(&[0x7F]), Ok(0x7F));
    assert_eq!(unsigned(&[0xAE, 0x57]), Ok(0x2E57));
    assert_eq!(unsigned(&[0xDF, 0xFF, 0xFF, 0xFF]), Ok(0x1FFF_FFFF));
    assert_eq!(unsigned(&[0xC0, 0]), Err(MetadataError::Truncated("it")));
    let signed = |bytes: &[u8]| Reader::new(bytes, "it").compressed_signed().unwrap();
    assert_eq!(
        [signed(&[6]), signed(&[0x7B]), signed(&[0x80, 1]), signed(&[0xC0, 0, 0, 1])],
        [3, -3, -8192, -(1 << 28)]
    );
}

#[test]
fn decodes_il() {
    let code = [0x15, 0x2E, 0xFD, 0xFE, 0x0C, 1, 1, 0x45, 1, 0, 0, 0, 1, 0, 0, 0, 0x86, 0x2A];
    let expected = [
        (0, Il::LdcI4(-1)),
        (1, Il::BranchCompare(Cond::Eq, 0)),
        (3, Il::Ldloc(257)),
        (7, Il::Switch([17].into())),
        (16, Il::Conv { to: Prim::U8, checked: true, unsigned_source: true }),
        (17, Il::Ret),
    ];
    assert_eq!(il::instructions(&code).map(|it| it.unwrap()).collect::<Vec<_>>(), expected);
    assert_eq!(il::decode(&[0x2B, 0], 0), Err(IlError::BadTarget { offset: 0 }));
    assert_eq!(il::decode(&[0x45, 0xFF, 0xFF, 0xFF, 0xFF], 0), Err(IlError::Truncated { offset: 0 }));
    assert_eq!(il::decode(&[0xFE, 0x08], 0), Err(IlError::UnknownOpcode { offset: 0, opcode: 0xFE08 }));
}

#[test]
fn assembly_names() {
    let shown = |text: &str| text.parse::<AssemblyName>().map(|name| name.to_string()).ok();
    for text in ["Lib", "a\\,b, Version=1.2", "\" x\", Version=1.2.3.4, Culture=fr-CA, PublicKeyToken=null"] {
        assert_eq!(shown(text).as_deref(), Some(text));
    }
    let ecma_key = " 'mscorlib' ,culture = NEUTRAL, PublicKey=00000000000000000400000000000000";
    assert_eq!(shown(ecma_key).unwrap(), "mscorlib, Culture=neutral, PublicKeyToken=b77a5c561934e089");
    for text in
        ["", "a,", "a, Version=1", "a, Version=1.2.3.4.5", "a, PublicKeyToken=abc", "a, Culture=x, culture=y", "'a"]
    {
        assert_eq!(shown(text), None, "{text}");
    }
    assert!(Version([10, 0, 0, 0]).satisfies(Version([4, 2, 0, 0])));
    assert!(!Version([1, 0, 9, 9]).satisfies(Version([1, 1, Version::UNSPECIFIED, Version::UNSPECIFIED])));
}

#[test]
fn a_growable_module_reads_back_what_was_written() -> Result<()> {
    static ARENA: crate::Arena = crate::Arena::permanent();
    let metadata = Metadata::new_growable(&AssemblyName::simple("Built"), 0, "Built.dll", [7; 16], &ARENA)?;
    let module = metadata.growable().unwrap();
    let ty = |name| module.row(Table::TypeDef).with(col::type_def::name, name).add();
    let (first, second) = (ty("First")?, ty("Second")?);
    let method = |owner, name| module.row(Table::MethodDef).with(col::method_def::name, name).add_to(owner);
    let [a, b, c] = [method(first, "A")?, method(second, "B")?, method(first, "C")?];
    assert_eq!(Vec::from_iter(metadata.methods_of(first)?), [a, c]);
    assert_eq!(metadata.owner_of(b)?, second);
    assert_eq!(Vec::from_iter(module.types_named("Second")), [second]);
    assert!(metadata.name_is(col::method_def::name, c, "C") && !metadata.name_is(col::method_def::name, c, ""));
    assert_eq!(metadata.get(col::module::mvid, Metadata::MODULE)?, [7; 16]);
    assert_eq!(metadata.user_string(module.add_user_string(&[0xD800, 0])?)?, [0xD800, 0]);
    assert_eq!(method(Token::new(Table::TypeDef, 9), "D"), Err(MetadataError::BadToken(Token(0x0200_0009))));

    let body = encode_body(&[0xDE, 1, 0xDC, 0x00, 0x2A], 1, true, Token(0), &[[2, 0, 2, 2, 1, 0]]);
    module.set(col::method_def::rva, a, module.add_data(&body))?;
    let clauses = metadata.method_body(a)?.unwrap().clauses()?;
    assert_eq!(clauses, [Clause { kind: ClauseKind::Finally, try_range: 0..2, handler: 2..3 }]);
    Ok(())
}

#[test]
fn copying_a_signature_replaces_its_tokens() -> Result<()> {
    // void (modreq(T1) class T2<valuetype T3[0...,]>&)
    let blob = |[a, b, c]: [&[u8]; 3]| {
        [&[0, 1, 1, 0x1F], a, &[0x10, 0x15, 0x12], b, &[1, 0x14, 0x11], c, &[2, 0, 1, 0]].concat()
    };
    let original = blob([&[4], &[8], &[12]]);
    let mut replace = |token: Token| Ok(Token::new(Table::TypeRef, token.row() + 0x40));
    let copy = SigCopier::new(&original, &mut replace, &|error| error).member()?;
    assert_eq!(copy, blob([&[0x81, 5], &[0x81, 9], &[0x81, 13]]));
    Ok(())
}

#[test]
fn a_name_hashes_alike_in_its_heap_and_alone() {
    let text = b"ABCDEFGHIJKLMNOP\x80\x01RS";
    let hashes = Vec::from_iter((0..text.len()).map(|length| crate::hash_name(&text[..length])));
    for (length, &hash) in hashes.iter().enumerate() {
        assert_eq!(crate::hash_name(&[&text[..length], b"\0\x01\xFFfollows"].concat()), hash);
        assert!(!hashes[..length].contains(&hash));
    }
}
