//! A crate's modules, read from its source files, and which file a path leads to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::mentions::{Segments, imports, paths_in};

/// Re-exports are followed this many times at most, since two `*` imports may lead to each other.
const MOST_STEPS: usize = 8;

/// The modules of one crate, without those that exist only for tests. The root is the first.
pub struct Modules(Vec<Module>);

#[derive(Default)]
struct Module {
    file: PathBuf,
    parent: Option<usize>,
    children: BTreeMap<String, usize>,
    /// The names of the items that it defines.
    items: BTreeSet<String>,
    /// The path behind each name that a `use` brings in.
    aliases: BTreeMap<String, Segments>,
    /// The path before each `*` that it imports or re-exports.
    globs: Vec<Segments>,
    /// The paths that its code uses. Those of `mod` lines and re-exports are not among them.
    mentions: Vec<Segments>,
}

/// Where a path leads. The number is that of a module.
#[derive(Clone, Copy)]
enum Target {
    Module(usize),
    ItemOf(usize),
    OtherCrate,
}

/// Which to take if a name is both, as after `mod run; pub use run::run;`.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Module,
    Item,
}

impl Modules {
    /// `root` is the crate's `lib.rs` or `main.rs`.
    pub fn read(root: &Path) -> Self {
        let mut modules = Self(Vec::new());
        modules.add(None, root, root.parent().unwrap(), &parse(root));
        modules
    }

    /// Adds a module and those below it, whose files are in `folder`. Returns its number.
    fn add(
        &mut self,
        parent: Option<usize>,
        file: &Path,
        folder: &Path,
        items: &[syn::Item],
    ) -> usize {
        let number = self.0.len();
        self.0.push(Module {
            file: file.to_owned(),
            parent,
            ..Module::default()
        });
        for item in items {
            if is_for_tests(item) {
                continue;
            }
            match item {
                syn::Item::Mod(child) => self.add_child(number, folder, child),
                syn::Item::Use(item) => self.0[number].add_use(item),
                _ => self.0[number].add_item(item),
            }
        }
        number
    }

    fn add_child(&mut self, parent: usize, folder: &Path, child: &syn::ItemMod) {
        let name = child.ident.to_string();
        let folder = folder.join(&name);
        let number = if let Some((_, items)) = &child.content {
            let file = self.0[parent].file.clone();
            self.add(Some(parent), &file, &folder, items)
        } else {
            let mut file = folder.with_extension("rs");
            if !file.exists() {
                file = folder.join("mod.rs");
            }
            self.add(Some(parent), &file, &folder, &parse(&file))
        };
        self.0[parent].children.insert(name, number);
    }

    /// Each pair of files of which the first uses something that the second defines, with one path
    /// by which it does.
    pub fn imports(&self) -> BTreeMap<(&Path, &Path), String> {
        let mut imports = BTreeMap::new();
        for (number, module) in self.0.iter().enumerate() {
            for path in &module.mentions {
                // Naming a module imports nothing yet. The paths that go through it do.
                if let Some(Target::ItemOf(owner)) = self.resolve(number, path, MOST_STEPS)
                    && self.0[owner].file != module.file
                {
                    let pair = (module.file.as_path(), self.0[owner].file.as_path());
                    imports.entry(pair).or_insert_with(|| path.join("::"));
                }
            }
        }
        imports
    }

    /// Returns `None` if the path begins with a name that the module does not know, such as that
    /// of a local variable or of another crate.
    fn resolve(&self, from: usize, path: &[String], steps: usize) -> Option<Target> {
        let mut module = from;
        for (position, segment) in path.iter().enumerate() {
            let is_last = position + 1 == path.len();
            let wanted = if is_last {
                Wanted::Item
            } else {
                Wanted::Module
            };
            let target = match segment.as_str() {
                "crate" => Target::Module(0),
                "self" => Target::Module(module),
                "super" => Target::Module(self.0[module].parent?),
                name => match self.look_up(module, name, wanted, steps) {
                    Some(target) => target,
                    None if position == 0 => return None,
                    // The module has the name, though not in plain sight, so a macro defines it.
                    None => Target::ItemOf(module),
                },
            };
            match target {
                Target::Module(inner) => module = inner,
                Target::ItemOf(_) | Target::OtherCrate => return Some(target),
            }
        }
        Some(Target::Module(module))
    }

    fn look_up(&self, number: usize, name: &str, wanted: Wanted, steps: usize) -> Option<Target> {
        let steps = steps.checked_sub(1)?;
        let module = &self.0[number];
        let child = module.children.get(name).copied().map(Target::Module);
        if wanted == Wanted::Module && child.is_some() {
            return child;
        }
        if module.items.contains(name) {
            return Some(Target::ItemOf(number));
        }
        if let Some(path) = module.aliases.get(name) {
            return Some(
                self.resolve(number, path, steps)
                    .unwrap_or(Target::OtherCrate),
            );
        }
        if child.is_some() {
            return child;
        }
        for glob in &module.globs {
            if let Some(Target::Module(source)) = self.resolve(number, glob, steps)
                && let Some(target) = self.look_up(source, name, wanted, steps)
            {
                return Some(target);
            }
        }
        None
    }
}

impl Module {
    fn add_use(&mut self, item: &syn::ItemUse) {
        let is_re_export = !matches!(item.vis, syn::Visibility::Inherited);
        for import in imports(&item.tree, &[]) {
            if !is_re_export {
                self.mentions.push(import.path.clone());
            }
            match import.name {
                Some(name) => _ = self.aliases.insert(name, import.path),
                None => self.globs.push(import.path),
            }
        }
    }

    fn add_item(&mut self, item: &syn::Item) {
        if let (Some(name), _) = name_and_attributes(item) {
            self.items.insert(name.to_string());
        }
        self.mentions.extend(paths_in(item));
    }
}

fn parse(file: &Path) -> Vec<syn::Item> {
    let text = std::fs::read_to_string(file)
        .unwrap_or_else(|error| panic!("cannot read {}: {error}", file.display()));
    match syn::parse_file(&text) {
        Ok(parsed) => parsed.items,
        Err(error) => panic!("cannot parse {}: {error}", file.display()),
    }
}

fn is_for_tests(item: &syn::Item) -> bool {
    let (_, attributes) = name_and_attributes(item);
    attributes.iter().any(|attribute| match &attribute.meta {
        syn::Meta::List(list) => list.path.is_ident("cfg") && list.tokens.to_string() == "test",
        _ => false,
    })
}

fn name_and_attributes(item: &syn::Item) -> (Option<&syn::Ident>, &[syn::Attribute]) {
    match item {
        syn::Item::Const(item) => (Some(&item.ident), &item.attrs),
        syn::Item::Enum(item) => (Some(&item.ident), &item.attrs),
        syn::Item::Fn(item) => (Some(&item.sig.ident), &item.attrs),
        syn::Item::Impl(item) => (None, &item.attrs),
        syn::Item::Macro(item) => (item.ident.as_ref(), &item.attrs),
        syn::Item::Mod(item) => (Some(&item.ident), &item.attrs),
        syn::Item::Static(item) => (Some(&item.ident), &item.attrs),
        syn::Item::Struct(item) => (Some(&item.ident), &item.attrs),
        syn::Item::Trait(item) => (Some(&item.ident), &item.attrs),
        syn::Item::Type(item) => (Some(&item.ident), &item.attrs),
        syn::Item::Use(item) => (None, &item.attrs),
        _ => (None, &[]),
    }
}
