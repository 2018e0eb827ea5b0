//! Metadata tokens and lists of them.

use std::fmt;
use std::ops::Range;

use crate::Table;

/// A table in the top byte and a one-based row below it. Row 0 means "none".
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Token(pub u32);

impl Token {
    pub const MAX_ROW: u32 = 0x00FF_FFFF;
    /// The top byte of an `ldstr` token, whose row is an offset in the `#US` heap.
    pub const USER_STRING: u8 = 0x70;

    #[inline]
    pub const fn new(table: Table, row: u32) -> Token {
        Token((table as u32) << 24 | row & Token::MAX_ROW)
    }

    /// The table, or `None` for a string token or an invalid one.
    #[inline]
    pub const fn table(self) -> Option<Table> {
        Table::from_number(self.tag())
    }

    #[inline]
    pub const fn tag(self) -> u8 {
        (self.0 >> 24) as u8
    }

    #[inline]
    pub const fn is(self, table: Table) -> bool {
        self.tag() == table as u8
    }

    #[inline]
    pub const fn row(self) -> u32 {
        self.0 & Token::MAX_ROW
    }

    #[inline]
    pub const fn is_nil(self) -> bool {
        self.row() == 0
    }

    /// The token, unless it is nil.
    #[inline]
    pub const fn present(self) -> Option<Token> {
        if self.is_nil() { None } else { Some(self) }
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#010x}", self.0)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Rows of one table. They are usually, but not always, adjacent.
#[derive(Clone, Debug)]
pub struct Tokens(List);

#[derive(Clone, Debug)]
enum List {
    Run(Range<u32>),
    Scattered(std::vec::IntoIter<Token>),
}

impl Tokens {
    pub(crate) fn run(table: Table, rows: Range<u32>) -> Tokens {
        let base = Token::new(table, 0).0;
        Tokens(List::Run(base + rows.start..base + rows.end))
    }

    pub(crate) fn scattered(tokens: Vec<Token>) -> Tokens {
        Tokens(List::Scattered(tokens.into_iter()))
    }

    /// Where `token` comes among the remaining tokens.
    pub fn index_of(&self, token: Token) -> Option<usize> {
        match &self.0 {
            List::Run(run) => run.contains(&token.0).then(|| (token.0 - run.start) as usize),
            List::Scattered(list) => list.as_slice().iter().position(|&other| other == token),
        }
    }
}

impl Default for Tokens {
    fn default() -> Tokens {
        Tokens(List::Run(0..0))
    }
}

impl Iterator for Tokens {
    type Item = Token;

    #[inline]
    fn next(&mut self) -> Option<Token> {
        match &mut self.0 {
            List::Run(run) => run.next().map(Token),
            List::Scattered(list) => list.next(),
        }
    }

    fn nth(&mut self, n: usize) -> Option<Token> {
        match &mut self.0 {
            List::Run(run) => run.nth(n).map(Token),
            List::Scattered(list) => list.nth(n),
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        match &self.0 {
            List::Run(run) => run.size_hint(),
            List::Scattered(list) => list.size_hint(),
        }
    }
}

impl DoubleEndedIterator for Tokens {
    fn next_back(&mut self) -> Option<Token> {
        match &mut self.0 {
            List::Run(run) => run.next_back().map(Token),
            List::Scattered(list) => list.next_back(),
        }
    }
}

impl ExactSizeIterator for Tokens {}
