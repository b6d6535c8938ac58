//! The address map and the layout of objects and metadata.
