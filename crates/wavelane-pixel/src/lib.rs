//! Pixel formats and the conversions between them.
