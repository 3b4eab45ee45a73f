package operator

import "time"

// How long a client waits for an answer, once it has been admitted.
const (
	quick = 5 * time.Second
	usual = 15 * time.Second
	// slow leaves time for tool servers to start and stop.
	slow = 2 * time.Minute
)

// What the control socket offers. A new action takes a line here and a name in methods.
var (
	askStatus  = method("status", quick, (*Service).Status)
	AskPending = method("pending", quick, (*Service).Pending)
	AskOffer   = method("offer", usual, (*Service).Offer)
	Approve    = method("approve", usual, (*Service).Approve)
	Reject     = method("reject", usual, (*Service).Reject)
	halt       = method("halt", quick, (*Service).Halt)
	Resume     = method("resume", usual, (*Service).Resume)
	Revoke     = method("revoke", usual, (*Service).Revoke)
	Reload     = method("reload", slow, (*Service).Reload)

	AskLiveStatus   = method("live-status", quick, (*Service).LiveStatus)
	PlanMaintenance = method("maintenance", usual, (*Service).PlanMaintenance)

	AskServers    = method("servers", usual, (*Service).Servers)
	AskDifference = method("difference", usual, (*Service).Difference)
	Pin           = method("pin", usual, (*Service).Pin)

	AskTenants  = method("tenants", usual, (*Service).Tenants)
	AskTenantOf = method("tenant-of", usual, (*Service).TenantOf)
	AskMail     = method("read-mail", usual, (*Service).ReadMail)
	TakeMail    = method("take-mail", usual, (*Service).TakeMail)
	PutMail     = method("put-mail", usual, (*Service).PutMail)

	Invite        = method("invite", usual, (*Service).Invite)
	askPasskeys   = method("passkeys", quick, (*Service).AllPasskeys)
	RemovePasskey = method("remove-passkey", usual, (*Service).RemovePasskey)

	methods = []served{
		askStatus, AskPending, AskOffer, Approve, Reject, halt, Resume, Revoke, Reload,
		AskLiveStatus, PlanMaintenance,
		AskServers, AskDifference, Pin,
		AskTenants, AskTenantOf, AskMail, TakeMail, PutMail,
		Invite, askPasskeys, RemovePasskey,
	}
)
