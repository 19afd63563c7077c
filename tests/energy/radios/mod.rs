//! The radio models and the life of a battery.
