//! A plain JPEG 2000 writer that makes inputs for wavelane's tests.
