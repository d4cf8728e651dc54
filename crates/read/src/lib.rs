//! Opens a trace: streams, definitions, symbols and corrected time.
