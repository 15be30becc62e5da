// Package link is the format of what a proxy and a shard say to each other: the
// handshake and the frames. proxy/upstream and shardd/session are the two halves
// of the protocol, and docs/architecture.md has its state diagram.
//
// A link joins one worker of a proxy to one shard, over one connection after
// another. The shard keeps a session for it. After the handshake the shard
// repeats what the proxy may have missed, then sends KindResumed. Only then does
// the proxy send anything but pings.
//
// The shard's numbered frames count up across connections and restarts. The
// numbers are implicit: each is one more than the last, unless KindSequence or
// KindResumed says otherwise.
package link

import (
	"time"

	"sluice/wire/resp"
)

// Version is the version of the link protocol.
const Version = 2

// The timing that keeps a popped element from being both delivered and requeued.
const (
	// PingInterval is how often the proxy pings, during the repeats too. It also pings right after KindResumed.
	PingInterval = 500 * time.Millisecond
	// NeighbourTimeout is how long a database counts as the others' neighbour after its last request.
	NeighbourTimeout = 2 * time.Second
	// IdleTimeout is how long the shard keeps a connection on which no byte arrives.
	IdleTimeout = 2 * time.Second
	// FenceTimeout is how long after sending a ping that was answered on the
	// current connection the proxy may write pops to its clients.
	FenceTimeout = 5 * time.Second
	// LeaseTimeout is how long after its last frame a session keeps its leases and subscriptions.
	LeaseTimeout = 10 * time.Second
	// DeliveryTimeout is how long a client's TCP stack may take to acknowledge a pop.
	DeliveryTimeout = 20 * time.Second
)

// Kind says what a frame is for.
type Kind uint8

// From proxy to shard. A request gets one final answer with its ID: KindReply,
// KindPop, KindRetry or KindMoved.
const (
	// KindCommand is a request to run the command in Body on Slot.
	KindCommand Kind = iota + 1
	// KindWait is KindCommand for a command that may block, with Arrival and Waited.
	KindWait
	// KindExec is a request to run the commands in Body as a transaction on Slot,
	// guarded by WatchCount WATCH commands.
	KindExec
	// KindWatch is a request to run the WATCH command in Body, after WatchCount
	// earlier ones for the same transaction.
	KindWatch
	// KindAllSlots is a request to run Body on this shard's part of database 0
	// (FLUSHALL: of every database). If slots are moving, or have moved since the
	// map of Epoch, the answer is KindRetry.
	KindAllSlots
	// KindShard is a request to run a command that needs no slot, such as SCRIPT
	// LOAD, PUBSUB, SLOWLOG or SLUICE STATS. It is never answered with KindRetry.
	KindShard
	// KindCheck is a request whose keys span slots. It changes nothing, and the
	// reply is the command's own error if it is malformed, or else CROSSSLOT.
	KindCheck
	// KindRequeue is a request to undo a pop, with its Slot, Lease, Expires,
	// Source and Body. It ends the lease, and does nothing if the lease has
	// expired. It goes to the shard that made the pop; after KindMoved, to the
	// slot's owner with Lease 0. Its reply is retained in every durability mode.
	KindRequeue
	// KindBroadcast is a request to send Body as KindQuery to every other session
	// that is connected, or reconnects within half a second of its disconnection or
	// the shard's start. The reply is an array with each answer as a bulk string.
	KindBroadcast
	// KindKillScript is a request for SCRIPT KILL, or for the FUNCTION KILL or FUNCTION STATS in
	// Body. Like KindPing it is handled while a script runs. Its answer is KindKillResult,
	// which is lost with the connection, or KindReply if libraries had to be loaded first.
	KindKillScript
	// KindMonitorLines is a request to publish Body in the namespace Monitors. The reply is 1, or 0 if there is no monitor.
	KindMonitorLines

	// KindAnswer answers the KindQuery with the same ID.
	KindAnswer
	// KindSubscribe says that SubscriberCount clients of this session now listen
	// to the name in Body, in Namespace.
	KindSubscribe
	// KindSubscribed says that all subscriptions have been sent on this
	// connection. It follows KindResumed and those, even if there are none.
	KindSubscribed
	// KindCancel ends the wait of Client's request ID, if it is parked, with a nil
	// reply that has FlagCancelled. Cause is for the shard's statistics.
	KindCancel
	// KindUnwatch drops Client's watched keys.
	KindUnwatch
	// KindAck confirms the frames up to Sequence, apart from leases, and ends the
	// leases listed in Body (see AppendLease).
	KindAck
	// KindPing asks for KindPong with the same SentAt.
	KindPing
	// KindGoodbye ends the session for good. Its remaining leases are requeued.
	KindGoodbye
	// KindClientClosed says that Client has closed, and so no longer counts as a consumer of queues.
	KindClientClosed
)

// From shard to proxy, numbered.
const (
	// KindReply carries a reply, encoded for the client.
	KindReply Kind = iota + 32
	// KindPop is the reply to a blocking pop that took elements from Slot. Lease is
	// its own sequence number. It is repeated on every connection until the lease
	// ends, whatever the proxy has received. Expires is the key's expiry.
	KindPop
	// KindRetry says that the request did not run, for Reason, and should be sent
	// again. After KindRetry or KindMoved, the client's requests with FlagFollows get
	// KindRetry too, until one comes without it, so that they keep their order.
	//
	// With RetryLeaseExpired it replaces a KindPop whose elements the shard has
	// requeued, and is repeated like it until the proxy ends its Lease.
	KindRetry
	// KindMoved says that the request did not run, or that its wait was ended,
	// because the shard whose id is Body owns Slot as of Epoch.
	KindMoved
	// KindParked says that request ID has been parked. If Body is not empty, it is
	// the command to send again in its place: an XREAD with $ resolved. It is sent
	// only then, or when a key of the wait gets another type.
	KindParked
	// KindMessage carries a message published in Namespace. Body is the channel, of
	// ChannelLength bytes, and then the payload.
	KindMessage
	// KindMessagesLost says that the session's subscribers may have missed a message.
	KindMessagesLost

	endNumbered
)

// From shard to proxy, not numbered and never repeated.
const (
	// KindSequence says that the next numbered frame has number Sequence. It precedes each repeat.
	KindSequence Kind = iota + 64
	// KindResumed ends the repeats. Session is the id for the next handshake, Sequence
	// the last number used, and History what the shard knows of earlier connections.
	// If ID is not 0, that request is still running (a long script), and will be answered.
	KindResumed
	// KindPong answers KindPing. Unless it has FlagBusy, all frames before the ping have been handled.
	KindPong
	// KindQuery passes on a KindBroadcast.
	KindQuery
	// KindDenials follows the reply to a request of Client in which ACL rules denied commands. Body is JSON, for ACL LOG.
	KindDenials
	// KindKillResult carries the reply to KindKillScript with the same ID.
	KindKillResult
	// KindScriptsDropped says that scripts were flushed or evicted.
	KindScriptsDropped
	// KindInvalidate says that the key in Body, of Slot, has been changed by the client Author,
	// or else by none. It is for Client, who has read the key, or if that is 0 for the matching Prefixes.
	KindInvalidate
	// KindFlushed says that the database of Slot has been emptied or replaced, or with NoSlot all
	// of them. If Author is not 0, every shard with slots sends one for that client's command.
	KindFlushed
	// KindMonitored says that there is a monitor, so the proxy is to send KindMonitorLines.
	KindMonitored
)

// Numbered reports whether frames of this kind take a sequence number.
func (k Kind) Numbered() bool { return k >= KindReply && k < endNumbered }

// ErrScriptSelected is followed by a number in the reply to a script that has done nothing, because its first key is in another database.
const ErrScriptSelected = "ERR the script must be called in the database that it selects: "

// NoSlot is the Slot of a request that any shard may run.
const NoSlot = 0xFFFF

// Flags qualify a frame.
type Flags uint8

// The flags of requests, and then of answers.
const (
	FlagRESP3     Flags = 1 << iota // encode the reply in RESP3
	FlagFollows                     // the client has earlier unanswered requests on this link
	FlagResent                      // the request was sent before, to any shard
	FlagPublishes                   // the request may publish a message
	// FlagWasParked marks a KindWait that is known to have been parked before, which
	// runs as if it were woken, and the KindMoved or KindRetry that ends a wait.
	FlagWasParked
	FlagAtOnce    // the reply to a KindWait that was never parked
	FlagCancelled // the reply to a KindWait that KindCancel ended
	FlagBusy      // see KindPong

	// FlagShared marks a KindPong of a shard that has served different databases to different links within NeighbourTimeout.
	FlagShared = FlagFollows
)

// Flags of requests that use the bits of those that only answers have.
const (
	FlagTracks = FlagAtOnce // the client is to get a KindInvalidate for each key that it reads
	// FlagMonitored has the reply of a transaction or script preceded by TraceMarker and an array
	// of its commands. Each is an array of its TraceOrigin, its database and its arguments.
	FlagMonitored = FlagCancelled
)

// TraceMarker starts no reply; see FlagMonitored.
const TraceMarker = '|'

// A TraceOrigin says what has run a command.
type TraceOrigin int64

// The origins.
const (
	TraceTransaction TraceOrigin = iota
	TraceScript
)

// Proto returns the RESP version that the flags ask for.
func (f Flags) Proto() resp.Proto { return resp.RESP2 + resp.Proto(f&FlagRESP3) }

// ProtoFlag returns the flag that asks for a RESP version.
func ProtoFlag(proto resp.Proto) Flags { return Flags(proto-resp.RESP2) * FlagRESP3 }

// A RetryReason says why a request got KindRetry.
type RetryReason int64

// The reasons.
const (
	RetryBusy         RetryReason = iota // the slot or shard is not ready: try after a map change or a delay
	RetryBacklog                         // the client was sent a lot: try once it has read that
	RetryOrder                           // an earlier request of the client did not run
	RetryLeaseExpired                    // its pop was requeued: try now
	RetryPaused                          // CLIENT PAUSE holds it: try after a delay, for as long as it takes
)

// History is what a shard knows of the requests that a session sent on earlier
// connections, and that have no answer among the repeats.
type History int64

// The histories.
const (
	// HistoryComplete means that none of them has changed anything.
	HistoryComplete History = iota
	// HistoryLeases means that only blocking pops and requeues are known to have
	// changed nothing. The shard keeps no journal.
	HistoryLeases
	// HistoryUnknown means that the session is new, or replaces one that the shard no
	// longer knows. The shard has requeued all leases of that one, and any other write may have run.
	HistoryUnknown
	// HistoryErased is HistoryUnknown from a shard that keeps no journal and has
	// restarted since it issued the former session: what the requests did is gone with its data.
	HistoryErased
)

// A Source says where a pop took its elements from. The values are stored in the journal.
// The bits above the lowest 8 are the shard's, which keeps the oldest element's arrival there.
type Source int64

// The sources.
const (
	SourceLeft   Source = 16
	SourceRight  Source = 32
	SourceSorted Source = 64
)

// A Namespace is a kind of name that a client can subscribe to.
type Namespace int64

// The namespaces.
const (
	Channels Namespace = iota
	Patterns
	ShardChannels
	// Prefixes are those of CLIENT TRACKING with BCAST. They get KindInvalidate, not messages.
	Prefixes
	// Monitors has one name, which is empty. Its messages are the bodies of KindMonitorLines.
	Monitors
	NamespaceCount
)

// A CancelCause says why a wait is cancelled.
type CancelCause int64

// The causes.
const (
	CancelDisconnected CancelCause = iota
	CancelUnblocked                // by CLIENT UNBLOCK
)
