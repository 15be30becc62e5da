package admin

import (
	"context"

	"sluice/router/acl"
	"sluice/router/slot"
)

// ResetDefaultUser gives the default user its initial rules, for an administrator whom a rule has locked out.
func (c *Cluster) ResetDefaultUser(ctx context.Context) error {
	err := c.update(ctx, func(m *slot.Map) error {
		return m.ChangeSettings(func(values map[string]string) error {
			acl.DeleteUsers(values, acl.DefaultUserName)
			return nil
		})
	})
	if err == nil {
		c.say("The default user may run everything again. Its only password is the cluster's, if there is one.")
	}
	return err
}
