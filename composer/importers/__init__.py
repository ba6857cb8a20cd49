"""Turns the weights of other tools into models."""

from composer.importers.convert import import_model, import_state_dict

__all__ = ["import_model", "import_state_dict"]
