package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"verax/body/config"
)

func (e *exam) locate(o Options) (err error) {
	if e.dir, err = config.Locate(o.Dir); err != nil {
		return err
	}
	envFile := o.EnvFile
	if _, err := os.Stat(e.dir.EnvFile()); envFile == "" && !errors.Is(err, fs.ErrNotExist) {
		envFile = e.dir.EnvFile()
	}
	e.settings, e.settingsErr = config.Load(o.Environ, envFile)
	if o.Dir == "" {
		e.dir = cmp.Or(e.settings.StateDir, e.dir)
	}
	return nil
}

func (e *exam) checkSettings() (found []Check) {
	source := "the environment"
	if e.settings.EnvFile != "" {
		source = e.settings.EnvFile + " or " + source
	}
	correct := "correct it in " + source
	if errors.Is(e.settingsErr, fs.ErrPermission) {
		return fail(e.settingsErr.Error(), asOwner)
	} else if e.settingsErr != nil {
		found = failEach(e.settingsErr, correct)
		// Load ends a list of missing settings with a line of advice.
		if last := len(found) - 1; last > 0 && strings.HasPrefix(found[last-1].Detail, "missing settings") {
			found[last-1].Remedy, found = found[last].Detail, found[:last]
		}
	}
	for _, warning := range e.settings.Warnings {
		found = append(found, warn(warning, correct)...)
	}
	if named := e.settings.StateDir; e.settingsErr == nil && !sameFile(string(named), string(e.dir)) {
		found = append(found, fail(fmt.Sprintf("VERAX_STATE_DIR is %s, and not %s", named, e.dir), correct)...)
	}
	if err := config.CheckNamed(e.dir.Watchers(), "VERAX_WATCHERS", e.settings.WatchersFile); err != nil {
		found = append(found, fail(err.Error(), "correct that file, or VERAX_WATCHERS in "+source)...)
	}
	return orOK(found, "complete, from "+source)
}

const asOwner = "run this as the account that runs the body, or as an administrator"

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}
