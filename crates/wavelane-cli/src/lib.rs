//! The wavelane command: a fast, memory-safe JPEG 2000 codec.
