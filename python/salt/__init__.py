"""The parts of Salt's Python interface that modules and scripts use most, for Sylvite."""
