pub use tlscost_report::wording::negotiated as describe;
