//! The parts of a section, and which outputs show each.

use super::{Chart, Table};

/// An output for people.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    Terminal,
    Markdown,
    Page,
}

/// A piece of a document: some text, a table, a chart, or a group of these.
#[derive(Clone)]
pub struct Block {
    pub(crate) content: Content,
    /// By medium.
    is_hidden: [bool; 3],
    is_detail: bool,
}

#[derive(Clone)]
pub(crate) enum Content {
    Paragraph(String),
    Note(String),
    List(Vec<String>),
    Facts(Vec<(String, String)>),
    Code(Vec<String>),
    Table(Table),
    Chart(Box<Chart>),
    Group(Vec<Block>),
    Titled(String, Vec<Block>),
    Folded(String, Vec<Block>),
}

/// Who reads: in which medium, and whether with `-v`.
#[derive(Clone, Copy)]
pub(crate) struct Reader {
    pub medium: Medium,
    pub is_verbose: bool,
}

/// A list of blocks from tables, plots, blocks, options of these and lists of blocks.
#[macro_export]
macro_rules! blocks {
    ($($block:expr),* $(,)?) => { [$($crate::Block::from($block)),*] };
}

impl Block {
    /// Sentences that wrap.
    pub fn paragraph(text: impl Into<String>) -> Self {
        Content::Paragraph(text.into()).into()
    }

    /// A legend or a remark, set right below the block before it, and left out if that one is.
    pub fn note(text: impl Into<String>) -> Self {
        Content::Note(text.into()).into()
    }

    /// Items that each start a line.
    pub fn list(items: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Content::List(items.into_iter().map(Into::into).collect()).into()
    }

    /// Names, each with its value.
    pub fn facts(pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        let pairs = pairs.into_iter();
        Content::Facts(pairs.map(|(a, b)| (a.into(), b.into())).collect()).into()
    }

    /// Lines to copy. They never wrap, since a server would refuse a broken setting.
    pub fn code(lines: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Content::Code(lines.into_iter().map(Into::into).collect()).into()
    }

    /// Several blocks as one.
    pub fn group(blocks: impl IntoIterator<Item = impl Into<Block>>) -> Self {
        Content::Group(collect(blocks)).into()
    }

    /// Blocks below a heading. A terminal indents them.
    pub fn titled(
        title: impl Into<String>,
        blocks: impl IntoIterator<Item = impl Into<Block>>,
    ) -> Self {
        Content::Titled(title.into(), collect(blocks)).into()
    }

    /// Like [`Self::titled`], but on a page the reader opens the blocks by their title.
    pub fn folded(
        title: impl Into<String>,
        blocks: impl IntoIterator<Item = impl Into<Block>>,
    ) -> Self {
        Content::Folded(title.into(), collect(blocks)).into()
    }

    /// Like [`Self::titled`], for blocks whose section gives them this title on a page.
    pub fn titled_in_text(title: &str, blocks: impl IntoIterator<Item = impl Into<Block>>) -> Self {
        let content = Self::group(blocks);
        let in_text = Self::titled(title, [content.clone()]).except(Medium::Page);
        Self::group([in_text, content.only(Medium::Page)])
    }

    /// Folds the block on a page if `is_long`. The other outputs show it as it is.
    pub fn folded_if(self, is_long: bool, title: impl Into<String>) -> Self {
        if !is_long {
            return self;
        }
        let folded = Self::folded(title, [self.clone()]).only(Medium::Page);
        Self::group([folded, self.except(Medium::Page)])
    }

    /// Shows the block on a page, and elsewhere only with `-v`.
    pub fn detail(mut self) -> Self {
        self.is_detail = true;
        self
    }

    /// Shows the block in this medium alone.
    pub fn only(mut self, medium: Medium) -> Self {
        for (index, is_hidden) in self.is_hidden.iter_mut().enumerate() {
            *is_hidden |= index != medium as usize;
        }
        self
    }

    /// Leaves the block out of this medium.
    pub fn except(mut self, medium: Medium) -> Self {
        self.is_hidden[medium as usize] = true;
        self
    }

    /// The first table in the block, whichever outputs show it.
    pub(crate) fn first_table(&self) -> Option<&Table> {
        match &self.content {
            Content::Table(table) => Some(table).filter(|table| !table.is_empty()),
            Content::Group(blocks) | Content::Titled(_, blocks) | Content::Folded(_, blocks) => {
                blocks.iter().find_map(Self::first_table)
            }
            _ => None,
        }
    }
}

impl Reader {
    /// What this reader sees of the blocks: no groups, and nothing hidden or empty.
    pub fn sees(self, blocks: &[Block]) -> Vec<&Content> {
        let (mut seen, mut follows_a_gap) = (Vec::new(), false);
        for block in blocks {
            let before = seen.len();
            match &block.content {
                _ if block.is_hidden[self.medium as usize] => {}
                _ if block.is_detail && !self.is_verbose => {}
                Content::Group(blocks) => seen.extend(self.sees(blocks)),
                Content::Note(_) if follows_a_gap => {}
                content if self.is_empty(content) => {}
                content => seen.push(content),
            }
            if !matches!(block.content, Content::Note(_)) {
                follows_a_gap = seen.len() == before;
            }
        }
        seen
    }

    fn is_empty(self, content: &Content) -> bool {
        match content {
            Content::Paragraph(text) | Content::Note(text) => text.is_empty(),
            Content::List(lines) | Content::Code(lines) => lines.is_empty(),
            Content::Facts(pairs) => pairs.is_empty(),
            Content::Table(table) => table.is_empty(),
            Content::Chart(chart) => !chart.shows_in(self.medium),
            Content::Group(blocks) | Content::Titled(_, blocks) | Content::Folded(_, blocks) => {
                self.sees(blocks).is_empty()
            }
        }
    }
}

fn collect(blocks: impl IntoIterator<Item = impl Into<Block>>) -> Vec<Block> {
    blocks.into_iter().map(Into::into).collect()
}

impl From<Content> for Block {
    fn from(content: Content) -> Self {
        Self {
            content,
            is_hidden: [false; 3],
            is_detail: false,
        }
    }
}

impl From<Table> for Block {
    fn from(table: Table) -> Self {
        Content::Table(table).into()
    }
}

impl<T: Into<Block>> From<Option<T>> for Block {
    fn from(block: Option<T>) -> Self {
        Self::group(block)
    }
}

impl<T: Into<Block>> From<Vec<T>> for Block {
    fn from(blocks: Vec<T>) -> Self {
        Self::group(blocks)
    }
}
