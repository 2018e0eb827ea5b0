//! Assembly names and their display form.

use std::fmt::{self, Write};
use std::str::FromStr;

use crate::{AssemblyFlags, Metadata, Result, Table, Token};

/// Major, minor, build and revision. A reference may leave the last ones [`Version::UNSPECIFIED`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Version(pub [u16; 4]);

impl Version {
    pub const UNSPECIFIED: u16 = u16::MAX;

    /// From two to four numbers. The rest are unspecified.
    pub fn parse(text: &str) -> Option<Version> {
        let parts: Vec<u16> = text.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
        let mut version = [Version::UNSPECIFIED; 4];
        version.get_mut(..parts.len()).filter(|given| given.len() >= 2)?.copy_from_slice(&parts);
        Some(Version(version))
    }

    /// Whether it has each part that `wanted` specifies.
    pub fn matches(self, wanted: Version) -> bool {
        wanted.specified().zip(&self.0).all(|(wanted, own)| wanted == own)
    }

    fn specified(&self) -> impl Iterator<Item = &u16> {
        self.0.iter().take_while(|&&part| part != Version::UNSPECIFIED)
    }

    /// Whether an assembly of this version can stand in for a reference to `wanted`.
    pub fn satisfies(self, wanted: Version) -> bool {
        let count = wanted.specified().count();
        self.0[..count] >= wanted.0[..count]
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.specified()
            .enumerate()
            .try_for_each(|(index, part)| write!(f, "{}{part}", if index > 0 { "." } else { "" }))
    }
}

/// The identity of an assembly, or a reference to one. `None` is a part that a reference leaves open.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct AssemblyName {
    pub name: String,
    pub version: Option<Version>,
    /// Empty for the neutral culture.
    pub culture: Option<String>,
    /// The whole key if `flags` has `PUBLIC_KEY`, else its token. Empty for an assembly with no strong name.
    pub public_key_or_token: Option<Vec<u8>>,
    pub flags: AssemblyFlags,
}

/// The last eight bytes of a key's SHA-1, reversed (II.6.2.1.3).
pub fn public_key_token(key: &[u8]) -> [u8; 8] {
    let digest = <sha1::Sha1 as sha1::Digest>::digest(key);
    std::array::from_fn(|index| digest[19 - index])
}

impl AssemblyName {
    /// A reference by simple name alone.
    pub fn simple(name: impl Into<String>) -> AssemblyName {
        AssemblyName { name: name.into(), ..AssemblyName::default() }
    }

    pub fn public_key_token(&self) -> Option<[u8; 8]> {
        let bytes = self.public_key_or_token.as_deref().filter(|bytes| !bytes.is_empty())?;
        if self.flags.contains(AssemblyFlags::PUBLIC_KEY) {
            Some(public_key_token(bytes))
        } else {
            bytes.try_into().ok()
        }
    }

    /// The culture, empty if it is neutral or left open.
    pub fn culture(&self) -> &str {
        self.culture.as_deref().unwrap_or_default()
    }

    /// Sets a part by its key in a display name, in lower case. `None` if the value is not valid.
    pub fn set(&mut self, key: &str, value: &str) -> Option<()> {
        match key {
            "version" => self.version = Some(Version::parse(value)?),
            "culture" => self.culture = Some(if value.eq_ignore_ascii_case("neutral") { "" } else { value }.into()),
            "publickey" | "publickeytoken" => {
                let bytes = if value.eq_ignore_ascii_case("null") { Vec::new() } else { from_hex(value)? };
                let is_key = key == "publickey";
                if self.public_key_or_token.is_some() || !(is_key || matches!(bytes.len(), 0 | 8)) {
                    return None;
                }
                self.flags.set(AssemblyFlags::PUBLIC_KEY, is_key);
                self.public_key_or_token = Some(bytes);
            }
            "retargetable" => self.flags.set(AssemblyFlags::RETARGETABLE, value.eq_ignore_ascii_case("yes")),
            "contenttype" => {
                self.flags.set(AssemblyFlags::WINDOWS_RUNTIME, value.eq_ignore_ascii_case("windowsruntime"))
            }
            _ => {}
        }
        Some(())
    }

    fn parse(mut text: &str) -> Option<AssemblyName> {
        let mut name = AssemblyName::simple(take_word(&mut text).filter(|name| !name.is_empty())?);
        let mut seen = std::collections::HashSet::new();
        while !text.is_empty() {
            text = text.strip_prefix(',')?;
            let key = take_word(&mut text)?.to_ascii_lowercase();
            text = text.strip_prefix('=')?;
            name.set(&key, &take_word(&mut text)?)?;
            if key.is_empty() || !seen.insert(key) {
                return None;
            }
        }
        Some(name)
    }
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    text.as_bytes().chunks(2).map(|pair| Some((digit(&pair[0])? << 4 | digit(pair.get(1)?)?) as u8)).collect()
}

/// Takes a possibly quoted word, leaving `text` at the separator after it.
fn take_word(text: &mut &str) -> Option<String> {
    let mut rest = text.trim_start().chars();
    let quote = rest.clone().next().filter(|first| matches!(first, '"' | '\''));
    if quote.is_some() {
        rest.next();
    }
    let mut word = String::new();
    loop {
        let before = rest.as_str();
        match rest.next() {
            None | Some(',' | '=') if quote.is_none() => {
                *text = before;
                return Some(word.trim_end().to_owned());
            }
            next if next == quote => {
                *text = rest.as_str().trim_start();
                return Some(word);
            }
            Some('\\') => word.push(match rest.next()? {
                't' => '\t',
                'r' => '\r',
                'n' => '\n',
                literal @ ('\\' | ',' | '=' | '\'' | '"') => literal,
                _ => return None,
            }),
            None | Some('\0') => return None,
            Some('"' | '\'') if quote.is_none() => return None,
            Some(other) => word.push(other),
        }
    }
}

fn write_word(f: &mut fmt::Formatter<'_>, word: &str) -> fmt::Result {
    let quote = if word != word.trim() || word.contains(['"', '\'']) { "\"" } else { "" };
    f.write_str(quote)?;
    for character in word.chars() {
        match character {
            '\t' => f.write_str("\\t"),
            '\r' => f.write_str("\\r"),
            '\n' => f.write_str("\\n"),
            '\\' | ',' | '=' | '\'' | '"' => write!(f, "\\{character}"),
            _ => f.write_char(character),
        }?;
    }
    f.write_str(quote)
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("'{0}' is not a valid assembly name")]
pub struct InvalidAssemblyName(pub String);

impl FromStr for AssemblyName {
    type Err = InvalidAssemblyName;

    fn from_str(text: &str) -> std::result::Result<AssemblyName, InvalidAssemblyName> {
        AssemblyName::parse(text).ok_or_else(|| InvalidAssemblyName(text.to_owned()))
    }
}

impl fmt::Display for AssemblyName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_word(f, &self.name)?;
        if let Some(version) = self.version.filter(|version| version.0[0] != Version::UNSPECIFIED) {
            write!(f, ", Version={version}")?;
        }
        if let Some(culture) = &self.culture {
            f.write_str(", Culture=")?;
            write_word(f, if culture.is_empty() { "neutral" } else { culture })?;
        }
        match self.public_key_token() {
            Some(token) => write!(f, ", PublicKeyToken={:016x}", u64::from_be_bytes(token))?,
            None if self.public_key_or_token.is_some() => f.write_str(", PublicKeyToken=null")?,
            None => {}
        }
        if self.flags.contains(AssemblyFlags::RETARGETABLE) {
            f.write_str(", Retargetable=Yes")?;
        }
        if self.flags.contains(AssemblyFlags::WINDOWS_RUNTIME) {
            f.write_str(", ContentType=WindowsRuntime")?;
        }
        Ok(())
    }
}

impl Metadata {
    /// The one row of the `Assembly` table.
    pub const ASSEMBLY: Token = Token::new(Table::Assembly, 1);
    /// The one row of the `Module` table.
    pub const MODULE: Token = Token::new(Table::Module, 1);

    /// The name in the manifest, or `None` for a module that has none.
    pub fn assembly_name(&self) -> Result<Option<AssemblyName>> {
        if !self.contains(Metadata::ASSEMBLY) {
            return Ok(None);
        }
        let row = self.assembly(Metadata::ASSEMBLY)?;
        let mut flags = row.flags;
        flags.set(AssemblyFlags::PUBLIC_KEY, !row.public_key.is_empty());
        Ok(Some(AssemblyName {
            name: row.name.into(),
            version: Some(Version([row.major, row.minor, row.build, row.revision])),
            culture: Some(row.culture.into()),
            public_key_or_token: Some(row.public_key.into()),
            flags,
        }))
    }

    pub fn assembly_ref_name(&self, reference: Token) -> Result<AssemblyName> {
        let row = self.assembly_ref(reference)?;
        Ok(AssemblyName {
            name: row.name.into(),
            version: Some(Version([row.major, row.minor, row.build, row.revision])),
            culture: Some(row.culture.into()),
            public_key_or_token: Some(row.public_key_or_token.into()),
            flags: row.flags,
        })
    }
}
