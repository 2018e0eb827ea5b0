//! Reads what [`Function::display`] prints, so that passes can be tested as text.
//!
//! Values and blocks may have any names, and `;` begins a comment.

use std::str::FromStr;

use rustc_hash::FxHashMap;

use crate::names::Named;
use crate::{
    Block, Callee, Edge, Function, Helper, Inst, Op, Signature, SignatureId, Site, Slot, SlotData, Symbol, Terminator,
    Ty, Value, Values,
};

type Parsed<T> = Result<T, String>;

/// The function, and the name of each of its symbols.
pub fn parse(text: &str) -> Parsed<(Function, Vec<String>)> {
    let mut parser = Parser::default();
    // The first reading declares the names, so that the second can refer forward.
    for read in [Parser::declare, Parser::define] {
        for (number, line) in text.lines().enumerate() {
            let line = line.split(';').next().unwrap_or_default().trim();
            let words: Vec<_> = line.split([' ', ',', '(', ')', ':']).filter(|word| !word.is_empty()).collect();
            read(&mut parser, &words, line.ends_with(':')).map_err(|cause| format!("line {}: {cause}", number + 1))?;
        }
    }
    if parser.f.blocks.is_empty() {
        return Err("there is no block".into());
    }
    Ok((parser.f, parser.symbols))
}

#[derive(Default)]
struct Parser<'a> {
    f: Function,
    values: FxHashMap<&'a str, Value>,
    blocks: FxHashMap<&'a str, Block>,
    slots: FxHashMap<&'a str, Slot>,
    symbols: Vec<String>,
    current: Option<Block>,
}

fn named<T: Named>(word: &str) -> Parsed<T> {
    T::named(word).ok_or_else(|| format!("unexpected `{word}`"))
}

fn number<T: FromStr>(word: &str) -> Parsed<T> {
    word.parse().map_err(|_| format!("`{word}` is not a number"))
}

fn hexadecimal(word: &str) -> Option<u128> {
    u128::from_str_radix(word.strip_prefix("0x")?, 16).ok()
}

fn vector_bytes(word: &str) -> Option<Vec<u8>> {
    let pairs = word.strip_prefix("0x").filter(|digits| digits.len() <= 128)?.as_bytes().rchunks(2);
    pairs.map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect()
}

fn constant(word: &str, ty: Option<Ty>) -> Parsed<i64> {
    Ok(match (hexadecimal(word), ty) {
        (Some(bits), Some(Ty::I32)) => i64::from(bits as i32),
        (Some(bits), _) => bits as i64,
        (None, Some(Ty::F32)) => number::<f32>(word)?.to_bits().into(),
        (None, Some(Ty::F64)) => number::<f64>(word)?.to_bits() as i64,
        (None, _) => number(word)?,
    })
}

fn helper(word: &str) -> Parsed<Helper> {
    Helper::ALL.iter().copied().find(|helper| format!("{helper:?}") == word).ok_or(format!("no helper is `{word}`"))
}

fn lookup<T: Copy>(names: &FxHashMap<&str, T>, word: &str) -> Parsed<T> {
    names.get(word).copied().ok_or_else(|| format!("`{word}` is not defined"))
}

fn types(words: &[&str]) -> Parsed<Vec<Ty>> {
    words.iter().filter(|&&word| word != "->").map(|word| named(word)).collect()
}

fn blank(ty: Option<Ty>) -> Inst {
    Inst { op: Op::Param, args: Values::new(), ty, site: Site::default() }
}

impl<'a> Parser<'a> {
    fn declare(&mut self, words: &[&'a str], is_label: bool) -> Parsed<()> {
        match *words {
            [name, ref rest @ ..] if is_label => {
                let block = self.f.add_block();
                self.blocks.insert(name, block);
                self.f[block].cold = rest.last() == Some(&"cold");
                self.f[block].balance = match rest.last() {
                    Some(&"even") => crate::Balance::Even,
                    Some(&"lopsided") => crate::Balance::Lopsided,
                    _ => crate::Balance::Unknown,
                };
                for param in rest.chunks_exact(2) {
                    let value = self.f.add_param(block, named(param[1])?);
                    self.name(param[0], value)?;
                }
            }
            [name, ty, "=", ..] => {
                let value = self.f.create(blank(Some(named(ty)?)));
                self.name(name, value)?;
            }
            ["function", "shared", ref results @ ..] => {
                (self.f.takes_type_arguments, self.f.results) = (true, types(results)?);
            }
            ["function", ref results @ ..] => self.f.results = types(results)?,
            ["slot", name, "size", size, "align", align, ref rest @ ..] => {
                let (mut slot, mut rest) = (SlotData::plain(number(size)?, number(align)?), rest);
                if let [role @ ("observed" | "pins"), words @ ..] = rest {
                    (slot.observed, slot.pins, rest) = (true, *role == "pins", words);
                }
                for word in rest.chunks_exact(2) {
                    slot.tracked.push((number(word[1])?, named(word[0])?));
                }
                self.slots.insert(name, self.f.add_slot(slot));
            }
            _ => {}
        }
        Ok(())
    }

    fn name(&mut self, name: &'a str, value: Value) -> Parsed<()> {
        self.values.insert(name, value).map_or(Ok(()), |_| Err(format!("`{name}` is defined twice")))
    }

    fn define(&mut self, words: &[&'a str], is_label: bool) -> Parsed<()> {
        let (value, words) = match *words {
            [] | ["function" | "slot", ..] => return Ok(()),
            [name, ..] if is_label => {
                self.current = Some(lookup(&self.blocks, name)?);
                return Ok(());
            }
            [name, _, "=", ref rest @ ..] => (Some(lookup(&self.values, name)?), rest),
            _ => (None, words),
        };
        let block = self.current.ok_or("an instruction is outside any block")?;
        if let Some(terminator) = self.terminator(words)? {
            self.f[block].terminator = terminator;
            self.current = None;
            return Ok(());
        }
        let (site, words) = match words.split_last() {
            Some((last, rest)) if last.starts_with('!') => (Site(number(&last[1..])?), rest),
            _ => (Site::default(), words),
        };
        let value = value.unwrap_or_else(|| self.f.create(blank(None)));
        let ty = self.f[value].ty;
        let (op, args) = self.operation(words, ty)?;
        self.f[value] = Inst { op, args, ty, site };
        self.f[block].insts.push(value);
        Ok(())
    }

    fn operands(&self, words: &[&str]) -> Parsed<Values> {
        words.iter().map(|word| lookup(&self.values, word)).collect()
    }

    fn symbol(&mut self, word: &str) -> Parsed<Symbol> {
        let name = word.strip_prefix('@').ok_or_else(|| format!("`{word}` is not a symbol"))?;
        let index = self.symbols.iter().position(|known| known == name).unwrap_or_else(|| {
            self.symbols.push(name.into());
            self.symbols.len() - 1
        });
        Ok(Symbol(index as u32))
    }

    fn call(&mut self, callee: &str, words: &[&str]) -> Parsed<(Callee, SignatureId, Values)> {
        let (callee, addresses) = match callee {
            "indirect" => (Callee::Indirect, 1),
            "native" => (Callee::Native, 1),
            _ if callee.starts_with('@') => (Callee::Direct(self.symbol(callee)?), 0),
            _ => (Callee::Helper(helper(callee)?), 0),
        };
        let (args, results) = words.split_at(words.iter().position(|&word| word == "->").unwrap_or(words.len()));
        let args = self.operands(args)?;
        let params = args.iter().skip(addresses).map(|&arg| self.f.ty(arg)).collect();
        Ok((callee, self.f.add_signature(Signature { params, results: types(results)?.into() }), args))
    }

    fn operation(&mut self, words: &[&str], ty: Option<Ty>) -> Parsed<(Op, Values)> {
        let (mnemonic, words) = words.split_first().ok_or("the operation is missing")?;
        let mut parts = mnemonic.split('.');
        let [name, first, second, third] = [(); 4].map(|()| parts.next().unwrap_or_default());
        let simple = Op::named(name)
            .or_else(|| Named::named(name).map(Op::Unary))
            .or_else(|| Named::named(name).map(Op::Binary))
            .or_else(|| Named::named(name).map(Op::Checked))
            .or_else(|| Named::named(name).map(Op::Compare));
        if let Some(op) = simple.or_else(|| Named::named(first).filter(|_| name == "fence").map(Op::Fence)) {
            return Ok((op, self.operands(words)?));
        }
        let (&word, rest) = words.split_first().ok_or("an operand is missing")?;
        let op = match name {
            "load" | "store" | "atomic" => {
                let (base, offset) = word.split_at(word.find(['+', '-']).unwrap_or(word.len()));
                let offset = if offset.is_empty() { 0 } else { number(offset)? };
                let op = match name {
                    "load" => Op::Load(named(first)?, offset, named(second)?),
                    "store" => match Named::named(second) {
                        Some(barrier) => Op::Store(named(first)?, offset, barrier, named(third)?),
                        None => Op::Store(named(first)?, offset, crate::Barrier::None, named(second)?),
                    },
                    _ => Op::Atomic(named(second)?, named(first)?),
                };
                return Ok((op, self.operands(&[&[base], rest].concat())?));
            }
            "lanes" => return Ok((Op::Vector(named(second)?, named(first)?), self.operands(words)?)),
            "call" => {
                let (callee, signature, args) = self.call(word, rest)?;
                return Ok((Op::Call(callee, signature), args));
            }
            "const" => Op::Const(constant(word, ty)?),
            "vector" => Op::VectorConst(self.f.add_vector(&vector_bytes(word).ok_or("a vector is hexadecimal")?)),
            "symbol" => Op::Symbol(self.symbol(word)?),
            "address" => Op::SlotAddress(lookup(&self.slots, word)?),
            "copy" => Op::Copy(number(word)?, named(first)?),
            "probe" => Op::Probe(named(first)?, number(word)?),
            "cache" => Op::InlineCache(named(first)?, number(second)?, self.symbol(word)?),
            "sole_override" => Op::SoleOverride(self.symbol(word)?),
            "zero" => Op::Zero(number(word)?),
            "throw_if" => Op::ThrowIf(helper(word)?),
            "new" => Op::New(number(word)?),
            "new_vector" => Op::NewVector(number(word)?),
            "initialize_type" => Op::InitializeType(self.symbol(word)?),
            "statics" => Op::Statics(self.symbol(word)?),
            "domain_statics" => Op::DomainStatics(self.symbol(word)?),
            "thread_statics" => Op::ThreadStatics(self.symbol(word)?),
            "result" => Op::Result(number(word)?),
            _ => return Err(format!("no operation is `{name}`")),
        };
        Ok((op, self.operands(rest)?))
    }

    fn edges(&self, words: &[&str]) -> Parsed<Vec<Edge>> {
        let mut edges: Vec<Edge> = Vec::new();
        for word in words {
            match edges.last_mut() {
                Some(edge) if !self.blocks.contains_key(word) => edge.args.push(lookup(&self.values, word)?),
                _ => edges.push(lookup(&self.blocks, word)?.into()),
            }
        }
        Ok(edges)
    }

    fn exactly<const N: usize>(&self, words: &[&str]) -> Parsed<[Edge; N]> {
        self.edges(words)?.try_into().map_err(|_| format!("expected {N} edges"))
    }

    fn terminator(&mut self, words: &[&str]) -> Parsed<Option<Terminator>> {
        Ok(Some(match *words {
            ["jump", ref rest @ ..] => {
                let [edge] = self.exactly(rest)?;
                Terminator::Jump(edge)
            }
            ["branch", value, ref rest @ ..] => Terminator::Branch(lookup(&self.values, value)?, self.exactly(rest)?),
            ["switch", value, ref rest @ ..] => Terminator::Switch(lookup(&self.values, value)?, self.edges(rest)?),
            ["protect", ref rest @ ..] => Terminator::Protect(self.exactly(rest)?),
            ["return", ref rest @ ..] => Terminator::Return(self.operands(rest)?),
            ["tail_call", callee, ref rest @ ..] => {
                let (callee, signature, args) = self.call(callee, rest)?;
                Terminator::TailCall(callee, signature, args)
            }
            ["unreachable"] => Terminator::Unreachable,
            _ => return Ok(None),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn printed_text_reads_back() {
        let text = "\
function shared -> f64
slot s0: size 24, align 8, observed, ref 0, byref 16
b0(v0: i64, v1: i32):
  v2: i64 = address s0
  v3: f64 = const -1.5
  copy.checked 24, v0, v2
  fence.acquire
  protect b1, b3
b1:
  v4: ref = call @pair(v1) -> ref, f64 !7
  v5: f64 = result 1, v4
  v6: i32 = load.i32.length v4+8
  store.ref.heap.field v0-8, v4
  store.i32.element v0, v6
  switch v6, b4(v5), b2
b2:
  tail_call indirect(v0, v5) -> f64
b3 cold:
  landing
  throw_if ThrowOverflow, v1
  jump b4(v3)
b4(v7: f64):
  return v7
";
        let (f, symbols) = parse(text).unwrap();
        assert_eq!(crate::verify(&f), Ok(()));
        assert_eq!(format!("{:#}", f.display(&|symbol| symbols[symbol.index()].clone())), text);
    }

    #[test]
    fn an_error_names_its_line() {
        assert_eq!(parse("function\nb0:\n  return v9").unwrap_err(), "line 3: `v9` is not defined");
    }
}
