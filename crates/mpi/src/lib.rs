//! The MPI function table and the three ABIs, loaded at run time.
