use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::*;

const BUILD: Build = Build { identity: 7, processor: 3 };

/// A call, two symbols and a return, with the offsets of their uses.
#[cfg(target_arch = "x86_64")]
fn code() -> (Vec<u8>, [u32; 3]) {
    ([&[0xE8, 0, 0, 0, 0, 0x49, 0xBA][..], &[0; 8], &[0x48, 0xB9], &[0; 8], &[0xC3]].concat(), [1, 7, 17])
}

#[cfg(target_arch = "aarch64")]
fn code() -> (Vec<u8>, [u32; 3]) {
    use claret_isa::a64::{BL, jump_to, move_address};
    let words = [&[BL][..], &move_address(10, 0), &move_address(1, 0), &[jump_to(30)]].concat();
    (words.into_iter().flat_map(u32::to_le_bytes).collect(), [0, 4, 16])
}

fn record(builder: &mut Builder, key: u64) -> Record {
    let method = builder.table.add_numbered(Kind::Method, &[], key as u32);
    let mut symbol = |number: u32| builder.table.add_symbol(Writer::default().number(number).reference(method));
    let (bytes, [call, value, counter]) = code();
    let uses = [(call, Access::LazyCall), (value, Access::Value), (counter, Access::Counter)];
    let uses = uses.map(|(offset, access)| Use { offset, symbol: symbol(offset), access }).into();
    let mut body = Writer::default();
    body.signed(-(key as i64)).reference(method);
    Record {
        key: Key(key),
        method,
        needs: method,
        body,
        code: Some(Mapped { bytes, uses, is_shared: false }),
        is_uncommon: key.is_multiple_of(2),
    }
}

fn bytes_of(keys: impl IntoIterator<Item = u64>) -> Vec<u8> {
    let mut builder = Builder::default();
    for key in keys {
        let record = record(&mut builder, key);
        builder.add(record);
    }
    builder.to_bytes(BUILD, Path::new("/a/Root.dll"))
}

fn parse(bytes: Vec<u8>) -> Result<Image, ImageError> {
    Image::parse(bytes.leak(), BUILD)
}

#[test]
fn records_are_found_by_key_and_by_address() {
    // These keys all want one bucket.
    let image = parse(bytes_of((1..=20).map(|key| key << 8))).unwrap();
    for key in (1..=20).map(|key| key << 8) {
        let stored = image.find(Key(key)).unwrap();
        assert_eq!(stored.body().unwrap().signed(), Some(-(key as i64)));
        assert_eq!(image.entry(stored.method).unwrap().number(), Some(key as u32));
        let code = stored.code().unwrap();
        assert_eq!([code.start, code.end - 1].map(|offset| image.record_at(offset)), [Some(stored.number); 2]);
    }
    assert!(image.find(Key(21 << 8)).is_none() && image.record_at(0).is_none());
}

#[test]
#[cfg(target_arch = "x86_64")]
fn code_reaches_its_words_relative_to_itself() {
    let bytes = bytes_of([1]);
    let image = parse(bytes.clone()).unwrap();
    let (code, stored) = (&bytes[image.code()], image.find(Key(1)).unwrap());
    let target =
        |at: usize| (at + 4).wrapping_add_signed(i32::from_le_bytes(code[at..at + 4].try_into().unwrap()) as isize);
    let word = |at: usize| image.data().word((target(at) - image.data().start) / 8);
    let body = stored.code().unwrap().start + PREAMBLE_SIZE;
    assert_eq!(word(body - 12), Word::Calls(0));
    assert_eq!(word(target(body + 1) + 3), Word::Slot(0));
    assert_eq!((&code[body + 5..body + 8], word(body + 8)), (&[0x4C, 0x8B, 0x15][..], Word::Slot(1)));
    assert_eq!((&code[body + 15..body + 18], word(body + 18)), (&[0x48, 0x8D, 0x0D][..], Word::Turns(0)));
    assert_eq!(Vec::from_iter(stored.slots()), [1]);
}

#[test]
#[cfg(target_arch = "aarch64")]
fn only_a_call_that_is_too_far_goes_through_a_veneer() {
    use claret_isa::a64::{BL, bytes, far_jump};
    const START: usize = 1 << 32;
    for (target, call) in [(START + 400, BL | 100), (START + (200 << 20), BL | 8)] {
        let linker =
            Linker { bindings: vec![Binding { offset: 0, is_call: true, value: target }], ..Linker::default() };
        let mut code = linker.with_room(code().0);
        linker.link(&mut code, START);
        assert_eq!(code[..4], call.to_le_bytes());
        assert_eq!(code[32..] == bytes::<3, 12>(far_jump(START + 32, target)), call == BL | 8);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_copy_of_code_gets_addresses_of_its_own() {
    let Mapped { bytes, uses, .. } =
        parse(bytes_of([1])).unwrap().find(Key(1)).unwrap().to_record().unwrap().code.unwrap();
    let bind =
        |(each, value): (Use, usize)| Binding { offset: each.offset, is_call: each.access == Access::LazyCall, value };
    let bindings = uses.into_iter().zip([0x4015, 0x55, 0x66]).map(bind).collect();
    let linker = Linker { bindings, counter: Some((0x2000, 0x3000)), itself: None };
    let mut code = linker.with_room(bytes);
    linker.link(&mut code, 0x1000);
    let body = &code[PREAMBLE_SIZE..];
    assert_eq!(body[..8], [0xE8, 0x00, 0x30, 0, 0, 0x49, 0xBA, 0x55]);
    assert_eq!(body[15..18], [0x48, 0xB9, 0x66]);
}

#[test]
fn merging_gives_what_building_at_once_would() {
    let mut merged = Builder::default();
    let [first, second] = [bytes_of([9, 1, 2]), bytes_of([2, 3])].map(|bytes| parse(bytes).unwrap());
    merged.merge(&first, first.records().filter(|stored| stored.key != Key(9)));
    merged.merge(&second, second.records());
    assert_eq!(merged.to_bytes(BUILD, Path::new("/a/Root.dll")), bytes_of([1, 2, 3]));
}

#[test]
fn any_damage_is_noticed_or_harmless() {
    let whole = bytes_of([1, 2]);
    let records = |image: &Image| Vec::from_iter(image.records().map(|stored| stored.to_record().unwrap()));
    let expected = records(&parse(whole.clone()).unwrap());
    for index in (0..whole.len()).filter(|index| index % 4096 < 400) {
        let mut damaged = whole.clone();
        damaged[index] ^= 0x10;
        let found = parse(damaged).map_or(Vec::new(), |image| records(&image));
        assert!(found.iter().all(|record| expected.contains(record)), "byte {index}");
        assert!(parse(whole[..index].to_vec()).is_err(), "{index} bytes");
    }
}

#[test]
fn an_image_of_another_build_or_that_others_can_write_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Root.image");
    store::replace(&path, &bytes_of([1])).unwrap();
    assert!(Image::open(&path, BUILD).is_ok());
    assert!(matches!(Image::open(&path, Build { identity: 8, ..BUILD }), Err(ImageError::OtherBuild)));
    assert!(matches!(Image::open(&path, Build { processor: 1, ..BUILD }), Err(ImageError::OtherProcessor)));
    assert_eq!(Image::root_of(&path), Some("/a/Root.dll".into()));
    fs::set_permissions(&path, Permissions::from_mode(0o620)).unwrap();
    assert!(matches!(Image::open(&path, BUILD), Err(ImageError::Untrusted)));

    let program = folder.path().join("Root.dll");
    store::replace_with_mode(&program, b"", 0o664).unwrap();
    assert!(Image::open_beside(&path, &program, BUILD).is_ok());
    fs::set_permissions(&program, Permissions::from_mode(0o644)).unwrap();
    assert!(matches!(Image::open_beside(&path, &program, BUILD), Err(ImageError::Untrusted)));
}

#[test]
fn one_process_saves_an_image_and_few_save_at_all() {
    let folder = tempfile::tempdir().unwrap();
    let lock = |number: u32| store::lock(&folder.path().join(number.to_string())).unwrap();
    let mut held = Vec::from_iter((0..16).map(|number| lock(number).unwrap()));
    assert!(lock(16).is_none());
    held.pop();
    assert!(lock(0).is_none() && lock(16).is_some());
}

#[test]
fn eviction_keeps_the_most_recently_used() {
    let folder = tempfile::tempdir().unwrap();
    for (name, age) in [("old", 300), ("new", 100), ("middle", 200)] {
        let (path, time) = (folder.path().join(name), SystemTime::now() - Duration::from_secs(age));
        fs::write(&path, [0; 100]).unwrap();
        File::open(path).unwrap().set_times(fs::FileTimes::new().set_accessed(time).set_modified(time)).unwrap();
    }
    store::evict(folder.path(), 250);
    assert_eq!(["old", "middle", "new"].map(|name| folder.path().join(name).exists()), [false, true, true]);
}
