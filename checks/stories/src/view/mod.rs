//! A page as compact text for the model: a line for each block, and tags only for what can be used.
//!
//! Tags suit both readers. The actor finds references and addresses in them, and the check of a
//! judge's quote reads past them.

mod html;
mod tree;
mod writer;

pub(crate) use html::text_of_html;
pub(crate) use tree::text_of_tree;
