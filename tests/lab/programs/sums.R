library(Rmpi)
total <- mpi.allreduce(as.double(mpi.comm.rank(0) + 1), type = 2, op = "sum", comm = 0)
if (mpi.comm.rank(0) == 0) cat("sum", total, "\n")
mpi.quit()
