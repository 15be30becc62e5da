//go:build external

package frameworks

import (
	"fmt"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

// Each program connects to database 0. The two Celery applications have the same queues, channels and worker names.
func TestLibrariesAsTenants(t *testing.T) {
	t.Parallel()
	c := harness.Up(t)
	admin := c.Dial()
	var drivers []*harness.Process
	for i, script := range []string{"rq/tenant.py", "bullmq/driver.js", "celery/driver.py", "celery/driver.py"} {
		name := fmt.Sprint("team", i+1)
		admin.Expect("+OK", "ACL", "SETUSER", name, "on", ">secret", "+@all", "~*", "&*", fmt.Sprint("db=", i+1))
		drivers = append(drivers, Start(t, "frameworks/"+script, Target{Addr: c.Addr}, "ACL_USER="+name, "PASSWORD=secret"))
	}
	for _, driver := range drivers {
		Succeed(t, driver)
	}
	admin.Expect("0", "DBSIZE")
	for name, count := range admin.Info("errorstats") {
		if strings.HasSuffix(name, "CROSSSLOT") || strings.HasSuffix(name, "NOPERM") {
			t.Errorf("%s: %s\n%s", name, count, admin.Do("ACL", "LOG"))
		}
	}
}
