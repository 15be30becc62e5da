// Package deploy tests what an operator installs: the packages, the units and
// their settings, the dashboard and the alerts.
package deploy
