//! JPEG 2000 block coders, wavelets and strip pipeline for CPU vector units.
