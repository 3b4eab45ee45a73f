//go:build unix

package acceptance

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

const checkout = "../.."

var fencedBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)\n *```")

// commandsIn gives a page's commands under their headings.
func commandsIn(t *testing.T, page string) map[string][]string {
	t.Helper()
	commands := map[string][]string{}
	for section := range strings.SplitSeq(rig.ReadFile(t, filepath.Join(checkout, page)), "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		for _, block := range fencedBlock.FindAllStringSubmatch(section, -1) {
			if block[1] != "sh" || strings.HasPrefix(block[0], " ") {
				t.Errorf("%s, %q: a block that is indented or not marked sh is run by no test", page, heading)
			}
			commands[heading] = append(commands[heading], strings.Split(block[2], "\n")...)
		}
	}
	return commands
}

// A reader follows one section of the runbook, line by line.
type reader struct {
	t     *testing.T
	lines []string
	env   []string
}

// next runs the next line, and gives "verax resume" a terminal and a yes.
func (r *reader) next(code int, shown ...string) {
	t := r.t
	t.Helper()
	if len(r.lines) == 0 {
		t.Fatal("the runbook has fewer commands than this test expects")
	}
	cmd := exec.Command("sh", "-c", r.lines[0])
	cmd.Dir, cmd.Env = rig.TempDir(t), r.env
	if strings.HasPrefix(r.lines[0], "verax resume") {
		keyboard, terminal, err := pty.Open()
		if err == nil {
			defer keyboard.Close()
			defer terminal.Close()
			_, err = keyboard.WriteString("y\n")
		}
		must.Succeed(t, err)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	}
	r.lines = r.lines[1:]
	requireShown(t, rig.Start(t, cmd).Wait().Expect(code).Stdout, shown...)
}

func TestTheRunbooksCommandsRun(t *testing.T) {
	t.Parallel()
	incidents := map[string]func(*testing.T, *reader, *gateway){
		"A watchdog pause": followPause, "A full disk": followFullDisk, "A restore": followRestore,
	}
	commands := commandsIn(t, "docs/runbook.md")
	if got, want := slices.Sorted(maps.Keys(commands)), slices.Sorted(maps.Keys(incidents)); !slices.Equal(got, want) {
		t.Fatalf("the runbook has commands under %q, and this test follows %q", got, want)
	}
	for heading, follow := range incidents {
		t.Run(heading, func(t *testing.T) {
			t.Parallel()
			g := newGuarded(t, beatingFast)
			r := &reader{t: t, lines: commands[heading], env: append(rig.Command(t, "verax").Env,
				"PATH="+filepath.Dir(rig.Program(t, "verax"))+":"+os.Getenv("PATH"),
				"VERAX_STATE_DIR="+g.state.Dir, "BACKUP="+filepath.Join(rig.TempDir(t), "backup"))}
			follow(t, r, g)
			if len(r.lines) > 0 {
				t.Errorf("no test runs %q", r.lines)
			}
			g.agent.Call("web.echo", `{}`).Allowed()
		})
	}
}

func followPause(_ *testing.T, r *reader, g *gateway) {
	g.body.Kill()
	rig.WaitFor(r.t, "the pause", func() bool { return g.state.Watchdog("--once", "--max-silence", "1s").Wait().Code == 3 })
	r.next(3, "stopped", "no heartbeat")
	r.next(1, "halted by")
	g.serve()
	g.agent.Call("web.echo", `{}`).Denied("halted")
	r.next(0, "halt")
	r.next(0)
	r.next(0)
}

// The margin stands in for a full disk here; cmd/e2e fills a real one.
func followFullDisk(t *testing.T, r *reader, g *gateway) {
	g.state.SetRulesUnder(noRoom, echoRule)
	g.state.Run("reload").Expect(0)
	rig.WaitFor(t, "a low disk", func() bool { return g.state.Status().State == "disk-low" })
	r.next(1, "507")
	r.next(0, "%")
	g.state.SetRules(echoRule)
	g.state.Run("reload").Expect(0)
	rig.WaitFor(t, "room", func() bool { return g.state.Status().State == "running" })
	r.next(0, "running")
	r.next(0)
}

func followRestore(t *testing.T, r *reader, g *gateway) {
	origin := g.state.Origin()
	r.next(0)
	g.body.Kill()
	rig.WriteFile(t, g.state.Path("public/checkpoint"), "damaged")
	for range 4 {
		r.next(0)
	}
	g.serve()
	g.agent.Call("web.echo", `{}`).Denied("halted")
	r.next(0)
	r.next(0)
	if g.state.Origin() == origin {
		t.Error("the restored body has the old origin")
	}
}

// TestTheReadmesCommandsRun in cmd/e2e runs every line but those with sudo.
func TestTheReadmesInstallCommandsParse(t *testing.T) {
	t.Parallel()
	tried := 0
	for _, lines := range commandsIn(t, "README.md") {
		for _, line := range lines {
			line, _, _ = strings.Cut(line, "#")
			words := strings.Fields(line)
			if words[0] != "sudo" {
				continue
			}
			if len(words) < 3 || filepath.Base(words[1]) != "verax" || words[2] != "install" {
				t.Fatalf("no test runs %q", line)
			}
			tried++
			if result := rig.Verax(t, append(words[2:], "--dry-run")...); result.Code > 1 || !strings.Contains(result.Stdout, "verax-watchdog") {
				t.Errorf("%s --dry-run exits %d with no plan:\n%s%s", line, result.Code, result.Stdout, result.Stderr)
			}
		}
	}
	if tried == 0 {
		t.Error("the README does not install")
	}
}

// sources reads the checkout's files that have this ending.
func sources(t *testing.T, suffix string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	err := filepath.WalkDir(checkout, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == checkout:
			return err
		case entry.IsDir() && (entry.Name()[0] == '.' || entry.Name() == "testdata" || entry.Name() == "dist"):
			return fs.SkipDir
		case strings.HasSuffix(path, suffix):
			texts[path] = rig.ReadFile(t, path)
		}
		return nil
	})
	if err != nil || len(texts) == 0 {
		t.Fatalf("no %s file was read: %v", suffix, err)
	}
	return texts
}

func TestEveryTestThatTheManualNamesExists(t *testing.T) {
	t.Parallel()
	tests := strings.Join(slices.Collect(maps.Values(sources(t, "_test.go"))), "\n")
	for page, text := range sources(t, ".md") {
		for _, name := range regexp.MustCompile("`((?:Test|Benchmark|Fuzz)[A-Z]\\w+)`").FindAllStringSubmatch(text, -1) {
			if !strings.Contains(tests, "\nfunc "+name[1]+"(") {
				t.Errorf("%s names %s, which does not exist", page, name[1])
			}
		}
	}
}

func TestEveryLinkInTheManualResolves(t *testing.T) {
	t.Parallel()
	pages := sources(t, ".md")
	readme := pages[filepath.Join(checkout, "README.md")]
	for page, text := range pages {
		if name := filepath.Base(page); filepath.Dir(page) == filepath.Join(checkout, "docs") && !strings.Contains(readme, "](docs/"+name+")") {
			t.Errorf("the README does not link to %s", page)
		}
		for _, link := range regexp.MustCompile(`\]\(([^):\s]+)\)`).FindAllStringSubmatch(fencedBlock.ReplaceAllString(text, ""), -1) {
			file, anchor, _ := strings.Cut(link[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s links to %s, which does not exist", page, link[1])
			}
		}
	}
}

func anchors(page string) (names []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}
