/* Makes other threads wait if they store to pages that this thread has made read-only for a while.
 *
 * It is a handler of SIGSEGV, since containers refuse userfaultfd. A signal can arrive long after
 * its fault, so the handler stays when the gate opens. At the first fault that the gate did not
 * cause, it puts the program's own action back, and that then gets the fault. */
#ifndef KITH_STORE_GATE_H
#define KITH_STORE_GATE_H

/* In between, the caller gets no signals, and must take no lock that another thread could hold. */
void store_gate_close(void);
void store_gate_open(void);

#endif
