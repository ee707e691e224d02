//! The JP2 file format (T.800 Annex I).
