//! Reading and splicing JSON without building a tree.
