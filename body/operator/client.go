package operator

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"verax/body/config"
	"verax/checkpoint/socket"
	"verax/ledger"
	"verax/policy/visible"
	"verax/watcher/pause"
	"verax/watcher/statedir"
)

const (
	dialPatience = 3 * time.Second
	haltPatience = 2 * time.Second
)

// A Client reaches the body of one state directory.
type Client struct {
	Dir config.Dir
	// FromScript says that no person was asked.
	FromScript bool
}

// NewClient refuses a directory that is no body's.
func NewClient(dir config.Dir) (Client, error) {
	if err := ledger.At(string(dir)).Exists(); errors.Is(err, os.ErrPermission) {
		return Client{}, fmt.Errorf("%w: run this as an administrator, or as the account that owns the state", err)
	} else if err != nil {
		return Client{}, fmt.Errorf("%w: name the body's state directory, or set VERAX_STATE_DIR", err)
	}
	return Client{Dir: dir}, nil
}

// An AwayError says that the body is Stopped or Frozen.
type AwayError struct {
	State State
	Dir   config.Dir
	// Asked means that the request was sent, and so may have been carried out.
	Asked bool
}

func (e *AwayError) Error() string {
	text := "the body is stopped: start it with: verax serve --env-file " + visible.ShellQuote(e.Dir.EnvFile())
	if installed, _ := statedir.Installed(); string(installed) == string(e.Dir) {
		// Served by an administrator, it would leave files that its own account cannot use.
		text = `the body is stopped: start its service, or run "verax install" again`
	}
	if e.State == Frozen {
		text = "the body is frozen: it has a process but does not answer; let it continue if it is suspended, check its disk, or restart it"
	}
	if e.Asked {
		text += `; it may have done what was asked, which "verax log" will show`
	}
	return text
}

// Call asks the body to carry out the action, and does not wait for ever.
func (m Method[In, Out]) Call(ctx context.Context, c Client, in In) (out Out, err error) {
	input, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	conn, err := c.dial(ctx)
	if err != nil {
		return out, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, m.patience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	var answer reply
	if err = json.MarshalEncode(jsontext.NewEncoder(conn), request{m.name, c.FromScript, input}); err == nil {
		err = json.UnmarshalDecode(jsontext.NewDecoder(conn), &answer)
	}
	switch {
	case err == nil && answer.Error == nil:
		err = json.Unmarshal(answer.Output, &out)
	case err == nil:
		for _, line := range answer.Error {
			err = errors.Join(err, errors.New(line))
		}
	case errors.Is(ctx.Err(), context.Canceled):
		err = ctx.Err()
	case ctx.Err() != nil:
		err = &AwayError{State: Frozen, Dir: c.Dir, Asked: true}
	default:
		err = &AwayError{State: Stopped, Dir: c.Dir, Asked: true}
	}
	return out, err
}

func (c Client) dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialPatience)
	defer cancel()
	conn, err := socket.Dial(ctx, c.Dir.ControlSocket())
	switch {
	case errors.Is(err, socket.ErrAbsent):
		err = &AwayError{State: Stopped, Dir: c.Dir}
	case errors.Is(err, socket.ErrSilent):
		err = &AwayError{State: Frozen, Dir: c.Dir}
	case errors.Is(err, socket.ErrAccount):
		err = fmt.Errorf("%w: run this as the account that runs the body, or with sudo", err)
	case errors.Is(err, socket.ErrSecret):
		err = fmt.Errorf("%w: restart the body, which writes %s anew", err, socket.SecretPath(c.Dir.ControlSocket()))
	}
	return conn, err
}

// A Delivery says how an order to halt was given.
type Delivery struct {
	// Recorded means that the body has signed the halt. Otherwise the order lies
	// in the pause directory, and Unreached says why.
	Recorded  bool
	Unreached error
}

// Halt gives one order, to the body if it answers and else to its pause
// directory. Should both arrive, they halt once.
func (c Client) Halt(ctx context.Context, order pause.Order) (Delivery, error) {
	ctx, cancel := context.WithTimeout(ctx, haltPatience)
	defer cancel()
	_, unreached := halt.Call(ctx, c, order)
	if unreached == nil {
		return Delivery{Recorded: true}, nil
	}
	plain, err := order.Plain()
	if err == nil {
		err = os.MkdirAll(c.Dir.Pause(), 0o700)
	}
	if err == nil {
		err = pause.Write(c.Dir.Pause(), order.ID, plain)
	}
	if err != nil {
		return Delivery{}, errors.Join(fmt.Errorf("not halted: no order could be written: %w", err), unreached)
	}
	return Delivery{Unreached: unreached}, nil
}

// fromFiles reads the ledger of a body that does not answer.
func fromFiles[T any](c Client, read func(*ledger.View) (T, error)) (found T, err error) {
	snapshot, err := ledger.Read(ledger.At(string(c.Dir)))
	if err != nil {
		return found, err
	}
	defer snapshot.Close()
	return read(snapshot.View)
}
