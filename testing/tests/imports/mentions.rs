//! The paths that a piece of code mentions.

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};

/// A path such as `crate::store::Store`, split at each `::`.
pub type Segments = Vec<String>;

/// One name that a `use` brings in.
pub struct Import {
    pub path: Segments,
    /// The name that it gets, or `None` for a `*`.
    pub name: Option<String>,
}

/// Flattens `use a::{b, c::d}` into `a::b` and `a::c::d`.
pub fn imports(tree: &syn::UseTree, prefix: &[String]) -> Vec<Import> {
    let with = |ident: &syn::Ident| {
        let mut path = prefix.to_vec();
        if ident != "self" || prefix.is_empty() {
            path.push(ident.to_string());
        }
        path
    };
    match tree {
        syn::UseTree::Path(step) => imports(&step.tree, &with(&step.ident)),
        syn::UseTree::Name(leaf) => {
            let path = with(&leaf.ident);
            let name = path.last().cloned();
            vec![Import { path, name }]
        }
        syn::UseTree::Rename(leaf) => vec![Import {
            path: with(&leaf.ident),
            name: Some(leaf.rename.to_string()),
        }],
        syn::UseTree::Glob(_) => vec![Import {
            path: prefix.to_vec(),
            name: None,
        }],
        syn::UseTree::Group(group) => {
            let items = group.items.iter();
            items.flat_map(|item| imports(item, prefix)).collect()
        }
    }
}

/// Every path in an item, including those inside macro calls and attributes.
pub fn paths_in(item: &syn::Item) -> Vec<Segments> {
    let mut collector = Collector(Vec::new());
    collector.visit_item(item);
    collector.0
}

struct Collector(Vec<Segments>);

impl Visit<'_> for Collector {
    fn visit_path(&mut self, path: &syn::Path) {
        if path.leading_colon.is_none() {
            let segments = path.segments.iter();
            self.0
                .push(segments.map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        for import in imports(&item.tree, &[]) {
            self.0.push(import.path);
        }
    }

    /// The path in `pub(super)` says who may use an item, and imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    /// What a macro is given has no syntax tree, so each run of `name::name` counts as a path.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        let mut path = Segments::new();
        let mut colons = 0;
        for token in tokens.clone() {
            if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':') {
                colons += 1;
                continue;
            }
            let continues_path = colons == 2 && matches!(token, TokenTree::Ident(_));
            if !continues_path {
                self.keep_if_qualified(std::mem::take(&mut path));
            }
            match token {
                TokenTree::Ident(ident) => path.push(ident.to_string()),
                TokenTree::Group(group) => self.visit_token_stream(&group.stream()),
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
            colons = 0;
        }
        self.keep_if_qualified(path);
    }
}

impl Collector {
    /// A lone word among a macro's tokens is too often a field or a key to be taken for a path.
    fn keep_if_qualified(&mut self, path: Segments) {
        if path.len() > 1 {
            self.0.push(path);
        }
    }
}
