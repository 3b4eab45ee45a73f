package deploy

import (
	"errors"
	"io/fs"
)

// Options are what the administrator asked for.
type Options struct {
	Port     int // 0 keeps the installed port, or takes the default
	Unsigned bool
	Agent    string // on Windows, the account that runs the agent
	// EnvFile, Policy and Watchers name files that replace the installed ones.
	EnvFile, Policy, Watchers string
	// Grants are absolute paths of folders that the body and its children may change.
	Grants []string
	// Purge makes an uninstall remove the ledger, the keys and the accounts.
	Purge bool
}

// An Invoker is the person on whose behalf an elevated command runs.
type Invoker struct{ Name, UID, GID, Home string }

// Facts are all that a plan knows of the machine. Observe gathers them.
type Facts struct {
	Elevated bool
	Invoker  *Invoker // nil if there is none but the administrator
	// Blockers hold on every system: a taken port, a bad signature, a bad file.
	Blockers []string

	Source  string            // the directory of the programs to copy
	Digests map[string]string // their SHA-256 in hex, by name

	Exists   map[string]bool // of the services' homes, their units and systemdMark
	Accounts map[string]bool // the layout's accounts that are there
	Running  map[string]bool // by Service.Name
	// Tools has the path of each system program that was found, by name.
	Tools map[string]string

	LinkIsOurs bool // the layout's link leads to the installed program

	HasState  bool   // an earlier install left its state
	Cloned    bool   // and did so on another machine
	MachineID string // of this machine
	Stamp     string // the time, as part of a name for what is set aside

	Bind string // host:port that the body will listen on
	// Files are to replace those of the same name in the state: verax.env, policy.json, watchers.json.
	Files       map[string][]byte
	LocalIssuer bool     // the body will take the local issuer's tokens
	TokenKept   bool     // and the invoker has one that this install leaves valid
	Granted     []string // by earlier installs
	Shared      []string // on Linux, "UID DIR" for each default ACL that those gave an invoker
	Secrets     []string // the names of the files in the state's secrets/

	FreeIDs  []string // on macOS, for new accounts
	Windows  WindowsFacts
	Endpoint string // the URL for agents
}

// A Kind is what a step does.
type Kind string

// The kinds of step. The executor undoes those that change files by itself.
const (
	MakeDir     Kind = "directory" // Path, Owner, Group, Mode; one that is there gets the owner and mode
	WriteFile   Kind = "file"      // Path, Content, Owner, Group, Mode
	CopyProgram Kind = "program"   // Source, whose SHA-256 must be Digest, to Path; Owner, Group, Mode
	MakeLink    Kind = "link"      // at Path, to Source
	Own         Kind = "own"       // Path gets Owner, Group and Mode; with Tree, what is in it gets Owner and Group
	Move        Kind = "move"      // Source, if it is there, to Path
	Remove      Kind = "remove"    // Path and what is in it, if it is there
	Protect     Kind = "acl"       // Windows: the directory at Path, made if need be, gets ACL
	Run         Kind = "run"       // Command; undone by Undo
	MakeState   Kind = "state"     // a new state directory at Path, for a body on Address, private to the administrator
	AwaitBody   Kind = "await"     // until the body of the state at Path answers on Address
	GiveToken   Kind = "token"     // a new token of the state at Path, for the plan's Invoker
)

// A Step is one change to the machine.
type Step struct {
	Kind Kind   `json:"kind"`
	Text string `json:"text"`

	Path    string `json:"path,omitempty"`
	Source  string `json:"source,omitempty"`
	Digest  string `json:"digest,omitempty"`
	Address string `json:"address,omitempty"`
	Content []byte `json:"-"` // settings may hold secrets
	// Owner and Group are names. An empty one changes nothing.
	Owner string      `json:"owner,omitempty"`
	Group string      `json:"group,omitempty"`
	Mode  fs.FileMode `json:"-"`
	ACL   string      `json:"acl,omitempty"` // in SDDL
	Tree  bool        `json:"tree,omitzero"`

	// Command and Undo run with no shell. Either may be empty.
	Command []string `json:"command,omitempty"`
	Undo    []string `json:"undo,omitempty"`
	// MayFail is for a command whose work may be done already.
	MayFail bool `json:"mayFail,omitzero"`
	// Lingers is for a command that needs its Undo even if it fails.
	Lingers bool `json:"-"`
}

// A Plan is an install or an uninstall, as data. One with blockers is never applied.
type Plan struct {
	Steps    []Step   `json:"steps"`
	Blockers []string `json:"blockers"`
	// Notes are for the administrator to read afterwards.
	Notes   []string `json:"notes"`
	Invoker *Invoker `json:"-"`
}

func (p *Plan) add(steps ...Step) { p.Steps = append(p.Steps, steps...) }

func (p *Plan) block(reason string) { p.Blockers = append(p.Blockers, reason) }

// Blocked joins an error for each blocker, which begins with label. It is nil if there is none.
func (p *Plan) Blocked(label string) error {
	var reasons []error
	for _, blocker := range p.Blockers {
		reasons = append(reasons, errors.New(label+blocker))
	}
	return errors.Join(reasons...)
}

// A planner is a pure function. Each system has one to install and one to uninstall.
type planner func(Options, Layout, Facts) Plan

func plannersFor(goos string) (install, uninstall planner) {
	switch goos {
	case "linux":
		return installSystemd, uninstallSystemd
	case "darwin":
		return installLaunchd, uninstallLaunchd
	case "windows":
		return installWindows, uninstallWindows
	default:
		none := func(Options, Layout, Facts) Plan {
			return Plan{Blockers: []string{"there is no installer for " + goos + `; run "verax serve" under the system's service manager`}}
		}
		return none, none
	}
}
