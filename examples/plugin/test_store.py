import pytest

from google_interactions import Client
from google_interactions_testing.store_contract import StoreContract


class TestFolderStore(StoreContract):
    @pytest.fixture
    def store(self, tmp_path):
        return Client("unused-key").store(f"folder:{tmp_path}")
