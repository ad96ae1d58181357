//! What Millrace's access methods share.
