"""Work in several processes: replay servers, collectors and sweeps."""
