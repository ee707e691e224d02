//! A GPU gives the CPU's bits. These tests fail without one.

mod convert;
mod math;
