//! The built-in endpoint for SQL databases, and the residue check.
