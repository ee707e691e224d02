//! Every function against an independent reference, in every mode and on every backend.

mod backend;
mod exhaustive;
mod inputs;
mod lanes;
mod primitives;
mod reference;
mod remainders;
mod rough;
mod slices;
