//! RSA keys as `.snk` files and manifests hold them: CryptoAPI blobs, whose numbers are little-endian.

use claret_metadata::Reader;
use rsa::rand_core::OsRng;
use rsa::traits::{PrivateKeyParts, PublicKeyParts};
use rsa::{BigUint, Pkcs1v15Sign, RsaPrivateKey, RsaPublicKey};
use sha2::Digest;
use sha2::digest::const_oid::AssociatedOid;

use crate::Problem;

const PUBLIC_BLOB: u8 = 6;
const PRIVATE_BLOB: u8 = 7;
const RSA_SIGN: u32 = 0x2400;
const SHA1: u32 = 0x8004;
const SHA256: u32 = 0x800C;
const SHA384: u32 = 0x800D;
const SHA512: u32 = 0x800E;
const MAX_BITS: usize = 16384;
/// II.6.2.1.3.
const ECMA_KEY: [u8; 16] = [0, 0, 0, 0, 0, 0, 0, 0, 4, 0, 0, 0, 0, 0, 0, 0];

fn magic(kind: u8) -> [u8; 4] {
    if kind == PUBLIC_BLOB { *b"RSA1" } else { *b"RSA2" }
}

fn read_number(blob: &mut Reader<'_>, size: usize) -> Option<BigUint> {
    blob.bytes(size).ok().map(BigUint::from_bytes_le)
}

fn write_number(blob: &mut Vec<u8>, number: &BigUint, size: usize) {
    let end = blob.len() + size;
    blob.extend(number.to_bytes_le());
    blob.resize(end, 0);
}

/// What both kinds of blob start with.
fn read_public_part(blob: &mut Reader<'_>, kind: u8) -> Option<RsaPublicKey> {
    let (header, tag) = (blob.array::<8>().ok()?, blob.array().ok()?);
    let (bits, exponent) = (blob.u32().ok()? as usize, blob.u32().ok()?);
    let modulus = read_number(blob, bits / 8).filter(|_| header[0] == kind && tag == magic(kind))?;
    RsaPublicKey::new_with_max_size(modulus, exponent.into(), MAX_BITS).ok().filter(|key| key.size() * 8 == bits)
}

fn write_public_part(key: &impl PublicKeyParts, kind: u8) -> Vec<u8> {
    let bits = key.size() as u32 * 8;
    let mut blob = [[kind, 2, 0, 0], RSA_SIGN.to_le_bytes(), magic(kind), bits.to_le_bytes()].concat();
    write_number(&mut blob, key.e(), 4);
    write_number(&mut blob, key.n(), key.size());
    blob
}

/// A key as an assembly's manifest has it, with the hash that signatures use.
#[derive(Debug)]
pub struct PublicKey {
    hash: u32,
    rsa: RsaPublicKey,
}

impl PublicKey {
    pub fn parse(bytes: &[u8]) -> Result<PublicKey, Problem> {
        if bytes == ECMA_KEY {
            return Err(Problem::EcmaKey);
        }
        let read = || {
            let mut blob = Reader::at(bytes, 4, "a key").ok()?;
            let (hash, _length) = (blob.u32().ok()?, blob.u32().ok()?);
            Some(PublicKey { hash, rsa: read_public_part(&mut blob, PUBLIC_BLOB)? })
        };
        read().ok_or(Problem::BadKey("public key"))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let blob = write_public_part(&self.rsa, PUBLIC_BLOB);
        [RSA_SIGN, self.hash, blob.len() as u32].into_iter().flat_map(u32::to_le_bytes).chain(blob).collect()
    }

    fn digest(&self, parts: &[&[u8]]) -> Result<(Pkcs1v15Sign, Vec<u8>), Problem> {
        fn with<D: Digest + AssociatedOid>(parts: &[&[u8]]) -> (Pkcs1v15Sign, Vec<u8>) {
            (Pkcs1v15Sign::new::<D>(), parts.iter().fold(D::new(), D::chain_update).finalize().to_vec())
        }
        match self.hash {
            0 | SHA1 => Ok(with::<sha1::Sha1>(parts)),
            SHA256 => Ok(with::<sha2::Sha256>(parts)),
            SHA384 => Ok(with::<sha2::Sha384>(parts)),
            SHA512 => Ok(with::<sha2::Sha512>(parts)),
            other => Err(Problem::UnknownHash(other)),
        }
    }

    pub(crate) fn verify(&self, parts: &[&[u8]], signature: &[u8]) -> Result<(), Problem> {
        let (scheme, digest) = self.digest(parts)?;
        let signature = Vec::from_iter(signature.iter().rev().copied());
        self.rsa.verify(scheme, &digest, &signature).map_err(|_| Problem::WrongSignature)
    }
}

pub struct KeyPair(RsaPrivateKey);

impl KeyPair {
    pub fn generate(bits: usize) -> Result<KeyPair, Problem> {
        if !(1024..=MAX_BITS).contains(&bits) || !bits.is_multiple_of(16) {
            return Err(Problem::KeySize);
        }
        RsaPrivateKey::new(&mut OsRng, bits).map(KeyPair).map_err(|_| Problem::KeySize)
    }

    pub fn parse(bytes: &[u8]) -> Result<KeyPair, Problem> {
        let read = || {
            let blob = &mut Reader::new(bytes, "a key");
            let public = read_public_part(blob, PRIVATE_BLOB)?;
            let half = public.size().div_ceil(2);
            let primes = vec![read_number(blob, half)?, read_number(blob, half)?];
            // The next three follow from the others.
            let exponent = read_number(&mut blob.after(3 * half).ok()?, public.size())?;
            RsaPrivateKey::from_components(public.n().clone(), public.e().clone(), exponent, primes).ok()
        };
        read().map(KeyPair).ok_or(Problem::BadKey("key pair"))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let key = &self.0;
        let mut blob = write_public_part(key, PRIVATE_BLOB);
        let coefficient = key.crt_coefficient();
        for number in [key.primes().first(), key.primes().last(), key.dp(), key.dq(), coefficient.as_ref()] {
            write_number(&mut blob, number.expect("a valid key has them all"), key.size().div_ceil(2));
        }
        write_number(&mut blob, key.d(), key.size());
        blob
    }

    /// With SHA-1, which is what compilers put in the manifest when they are given the pair.
    pub fn public(&self) -> PublicKey {
        PublicKey { hash: SHA1, rsa: self.0.to_public_key() }
    }

    /// The signature that `public` accepts.
    pub(crate) fn sign(&self, public: &PublicKey, parts: &[&[u8]]) -> Result<Vec<u8>, Problem> {
        if public.rsa != self.0.to_public_key() {
            return Err(Problem::WrongKey);
        }
        let (scheme, digest) = public.digest(parts)?;
        let signature = self.0.sign_with_rng(&mut OsRng, scheme, &digest).map_err(|_| Problem::KeySize)?;
        Ok(signature.into_iter().rev().collect())
    }
}
