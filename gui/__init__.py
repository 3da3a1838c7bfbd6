"""Qt windows. They submit routines and draw their events; they hold no physics or devices."""
