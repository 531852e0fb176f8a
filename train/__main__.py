"""``accelerate launch -m qmkit.train`` is ``qm-train`` on several devices."""

from qmkit.train.command import main

main()
