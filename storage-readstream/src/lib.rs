//! Read streams: look ahead, combine reads and keep them in flight.
