//! A fast, memory-safe JPEG 2000 codec.
