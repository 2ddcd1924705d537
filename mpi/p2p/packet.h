/* The packets of the point-to-point protocol.
 *
 * Eager: EAGER, then MORE until the message is whole. It spends credit, which CREDIT gives back.
 * Rendezvous: OFFER, which never waits for credit but holds some until it is answered; then from
 * the receiver either GRANT, which DATA answers, or TAKEN, if it needs no data or has read it from
 * the sender's memory. A GRANT_READING leaves both ways open: the sender streams when it can, the
 * receiver reads what is missing if the stream stalls, and TAKEN ends it. REVOKE takes back an
 * offer that nothing has matched, and REVOKED confirms that. RECALL does the same for an eager
 * message, and gets TAKEN if it is too late. GRANT_DIRECT asks for the data as one direct move
 * (transport/direct.h), and nothing answers it. ASK, FAREWELL, DOUBT and UNWANTED are explained in
 * farewell.h. */
#ifndef KITH_PACKET_H
#define KITH_PACKET_H

#include "p2p/match.h"
#include "transport/transport.h"

enum packet_kind {
    PACKET_EAGER,
    PACKET_MORE,
    PACKET_CREDIT,
    PACKET_OFFER,
    PACKET_GRANT,
    PACKET_GRANT_READING,
    PACKET_GRANT_DIRECT,
    PACKET_DATA,
    PACKET_TAKEN,
    PACKET_REVOKE,
    PACKET_RECALL,
    PACKET_REVOKED,
    PACKET_GOODBYE, /* to a process of another job, which has no launcher to hear it from */
    PACKET_PARLEY,  /* never reaches the protocol: see parley.h */
    PACKET_ASK,
    PACKET_FAREWELL,
    PACKET_DOUBT,
    PACKET_UNWANTED,
};

struct __attribute__((may_alias)) packet_head {
    union {
        struct envelope envelope; /* EAGER, OFFER, REVOKE, RECALL, DOUBT */
        struct {
            uint64_t ticket; /* the addressee's name for the transfer; or a farewell's subject */
            uint64_t amount; /* of CREDIT, or the bytes that a grant asks for */
        };
    };
    uint16_t kind;
    uint16_t carried;     /* in EAGER: by the shuttle too */
    uint32_t eager_bytes; /* of the whole message; in RECALL, its ordinal; in GRANT_DIRECT, a tag */
};

_Static_assert(sizeof(struct packet_head) == PACKET_HEAD_BYTES, "the head fills its place");

/* The payload of OFFER. That of a grant, REVOKE, RECALL or DOUBT is its sender's ticket. */
struct offer {
    uint64_t bytes;
    uint64_t ticket;
    uint64_t address;    /* 0 unless the receiver may read the data from there */
    uint64_t loan_bytes; /* of the loan of GPU memory that follows it, or 0 */
};

/* The memory in which a receiver keeps a message that came early, apart from its data. */
enum { ENVELOPE_COST = 448 };

static inline int64_t eager_cost(size_t bytes)
{
    return (int64_t)bytes + ENVELOPE_COST;
}

#endif
